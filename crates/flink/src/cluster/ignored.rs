//! The parts of a spec that do not reach its cluster, because another part or the operator overrides them.

use drey_api::config::{Config, ConfigValue, MemorySize};
use drey_api::spec::{JobSpec, Mode, PodTemplate, non_blank};
use drey_api::{FlinkVersion, Problem, options};
use serde_json::Value;

use super::Blueprint;
use super::config_file::CLIENT_ONLY;
use super::resources::RoleSpec;
use super::sql::SqlJob;
use crate::names::MAIN_CONTAINER;
use crate::{Role, keys, parallelism};

const REMOVE: &str = "remove it";

impl Blueprint<'_> {
    /// Each is a warning. A value that is overridden by an equal one is not reported.
    pub fn ignored(&self) -> Vec<Problem> {
        let mut found = self.ignored_sizes();
        let own = self.spec.flink_configuration.flatten();
        found.extend(
            own.iter().filter_map(|(key, value)| Some(Problem::in_config(key, self.fate_of(key, value)?, REMOVE))),
        );
        for (owner, template) in self.spec.pod_templates() {
            found.extend(self.ignored_in_template(owner, template));
        }
        let by_name = self.config.get(&options::MERGE_ARRAYS_BY_NAME);
        for role in Role::ALL {
            if let Some((common, own)) = self.spec.pod_template.as_ref().zip(RoleSpec::of(self.spec, role).template) {
                let [common, own] = [common, own].map(|template| Value::Object(template.fields().clone()));
                merge_losses(&common, &own, &format!("{}.podTemplate", role.field()), by_name, &mut found);
            }
        }
        found
    }

    fn ignored_sizes(&self) -> Vec<Problem> {
        let mut found = Vec::new();
        match (&self.spec.job, self.spec.task_manager_replicas()) {
            (Some(job), replicas) => {
                let actual = parallelism(self.spec, job, &self.config);
                if let Some(replicas) = replicas.filter(|_| job.parallelism > 0 && job.parallelism != actual) {
                    let slots = self.config.get(&keys::SLOTS).0;
                    let cause = format!(
                        "`spec.taskManager.replicas` overrides it, so the parallelism is {actual} ({replicas} times {slots} slots)"
                    );
                    found.push(Problem::new("spec.job.parallelism", cause, "remove one of the two"));
                }
            }
            (None, Some(_)) if self.mode() == Mode::Native => found.push(Problem::new(
                "spec.taskManager.replicas",
                "a native session cluster ignores it, and starts TaskManagers as its jobs need them",
                "remove it, or set `slotmanager.number-of-slots.min`",
            )),
            (None, _) => {}
        }
        let has_older_form = [
            self.spec.job_manager.as_ref().is_some_and(|role| role.resource.is_some()),
            self.spec.task_manager.as_ref().is_some_and(|role| role.resource.is_some()),
        ];
        for (role, has_older_form) in Role::ALL.into_iter().zip(has_older_form) {
            if has_older_form && RoleSpec::of(self.spec, role).resources.is_some() {
                let cause = format!("`{}.resources` overrides all of it", role.field());
                found.push(Problem::new(format!("{}.resource", role.field()), cause, "move its values there"));
            }
        }
        found
    }

    /// Why a key of the spec's own `flinkConfiguration` has no effect, if it has none.
    fn fate_of(&self, key: &str, value: &str) -> Option<String> {
        let (config, is_application) = (&self.untranslated, self.spec.job.is_some());
        let is_standalone = self.mode() == Mode::Standalone;
        let has_template =
            |role: Role| self.spec.pod_template.is_some() || RoleSpec::of(self.spec, role).template.is_some();
        let mut readers =
            Role::ALL.into_iter().filter(|role| role.keys().template_file.keys().any(|name| name == key)).peekable();
        let cause = match key {
            _ if CLIENT_ONLY.contains(&key) => "the operator leaves it out of the cluster's configuration",
            _ if key.starts_with(keys::JM_OWNER.key()) => "the operator sets the owner itself",
            _ if readers.peek().is_some() && readers.all(has_template) => "the spec's `podTemplate` overrides it",
            "job-result-store.storage-path" if is_application && config.has(&keys::HA_STORAGE_DIR) => {
                "the operator sets it anew for each deployment"
            }
            "application-result-store.storage-path"
                if is_application && config.has(&keys::HA_STORAGE_DIR) && self.version >= FlinkVersion::V2_3 =>
            {
                "the operator sets it anew for each deployment"
            }
            "execution.savepoint.path" if is_application => {
                "the operator sets it for each deployment, the first time from `spec.job.initialSavepointPath`"
            }
            "execution.state-recovery.path" if self.version < FlinkVersion::V1_20 => {
                "it counts only from Flink 1.20 on, and `spec.job.initialSavepointPath` always does"
            }
            "execution.state-recovery.path"
                if self.spec.job.as_ref().and_then(JobSpec::initial_savepoint).is_some() =>
            {
                "`spec.job.initialSavepointPath` overrides it"
            }
            _ if is_standalone && key.ends_with("manager.entrypoint.args") => "only native mode reads it",
            _ if is_standalone && is_application && keys::CLAIM_MODE.keys().any(|name| name == key) => (!value
                .eq_ignore_ascii_case("NO_CLAIM"))
            .then_some("a standalone application always restores with `NO_CLAIM`")?,
            _ if self.spec.job.as_ref().is_some_and(|job| SqlJob::takes_over(job, key)) => return None,
            _ if options::is_reserved(key) || is_kept(config, key, value) => return None,
            _ => return Some(format!("{} overrides it", self.source_of(key))),
        };
        Some(cause.into())
    }

    fn source_of(&self, key: &str) -> String {
        for role in Role::ALL {
            let names = role.keys();
            let mut sized =
                names.cpu.keys().chain([names.process_memory.key(), names.cpu_factor.key(), names.memory_factor.key()]);
            if sized.any(|name| name == key) {
                let form = if RoleSpec::of(self.spec, role).resources.is_some() { "resources" } else { "resource" };
                return format!("`{}.{form}`", role.field());
            }
        }
        let field = match key {
            "kubernetes.container.image" | "kubernetes.container.image.ref" => "image",
            "kubernetes.container.image.pull-policy" => "imagePullPolicy",
            "kubernetes.service-account" => "serviceAccount",
            "kubernetes.jobmanager.replicas" => "jobManager.replicas",
            "parallelism.default" if self.spec.task_manager_replicas().is_some() => "taskManager.replicas",
            "parallelism.default" => "job.parallelism",
            "pipeline.jars" | "pipeline.classpaths" => "job.jarURI",
            "$internal.application.main" => "job.entryClass",
            "$internal.application.program-args" => "job.args",
            _ if key.ends_with(".ignore-unclaimed-state") => "job.allowNonRestoredState",
            _ => return "the operator's own value".into(),
        };
        format!("`spec.{field}`")
    }

    fn ignored_in_template(&self, owner: &str, template: &PodTemplate) -> Vec<Problem> {
        let Some(pod) = template.fields().get("spec") else { return Vec::new() };
        let mut found = Vec::new();
        let mut report = |path: &str, cause: &str| {
            found.push(Problem::new(format!("{owner}.podTemplate.spec.{path}"), cause, REMOVE));
        };
        let differs =
            |given: &Value, used: Option<&str>| given.as_str().zip(used).is_some_and(|(given, used)| given != used);
        let roles = || Role::ALL.into_iter().filter(|role| owner == "spec" || owner == role.field());
        for field in ["serviceAccount", "serviceAccountName"] {
            if roles().any(|role| differs(&pod[field], self.config.get(&role.keys().service_account).as_deref())) {
                report(field, "`spec.serviceAccount` or `kubernetes.<role>.service-account` overrides it");
            }
        }
        if pod["hostNetwork"] == true
            && !self.config.get(&keys::HOST_NETWORK)
            && roles().any(|role| self.heeds_template(role))
        {
            report("hostNetwork", "`kubernetes.hostnetwork.enabled` overrides it, and is off");
        }
        let mut containers = pod["containers"].as_array().into_iter().flatten().enumerate();
        let Some((index, main)) = containers.find(|(_, container)| container["name"] == MAIN_CONTAINER) else {
            return found;
        };
        let mut report = |field: &str, cause: &str| report(&format!("containers[{index}].{field}"), cause);
        if differs(&main["image"], self.config.get(&keys::IMAGE).as_deref()) {
            report("image", "`spec.image` overrides it");
        }
        if differs(&main["imagePullPolicy"], non_blank(self.spec.image_pull_policy.as_ref())) {
            report("imagePullPolicy", "`spec.imagePullPolicy` overrides it");
        }
        if !main["command"].is_null() {
            report("command", "`kubernetes.entry.path` sets the command of Flink's container");
        }
        let keeps_args = |role| role == Role::JobManager && self.mode() == Mode::Standalone && self.spec.job.is_none();
        if !main["args"].is_null() && !roles().any(keeps_args) {
            report("args", "the operator sets the arguments of Flink's container");
        }
        let sizes = ["requests", "limits"].map(|list| &main["resources"][list]);
        if sizes.iter().any(|list| !list["cpu"].is_null() || !list["memory"].is_null()) {
            report(
                "resources",
                "its CPU and memory are overridden by the `resource` of `spec.jobManager` or `spec.taskManager`",
            );
        }
        found
    }
}

/// Whether the option has this value in the end, under any of its names and in any spelling.
fn is_kept(config: &Config, key: &str, value: &str) -> bool {
    let mut names =
        keys::FLINK_OPTIONS.iter().filter(|option| option.keys.contains(&key)).flat_map(|option| option.keys);
    // A field's CPU is written under the newer name, which outranks the older one.
    let mut cpus = Role::ALL.into_iter().map(|role| &role.keys().cpu);
    let newest = cpus.find(|cpu| cpu.keys().any(|name| name == key)).and_then(|cpu| config.raw(cpu.key()));
    let Some(used) = newest.or(config.raw(key)).or_else(|| names.find_map(|name| config.raw(name))) else {
        return false;
    };
    let (value, used) = (value.trim(), used.trim());
    value.eq_ignore_ascii_case(used)
        || value.parse::<f64>().is_ok_and(|number| used.parse() == Ok(number))
        || MemorySize::parse(value).is_ok_and(|size| MemorySize::parse(used) == Ok(size))
        || Vec::<String>::parse(value).is_ok_and(|list| Vec::parse(used) == Ok(list))
}

/// What is lost where a role's template is merged over the common one.
fn merge_losses(common: &Value, own: &Value, path: &str, by_name: bool, found: &mut Vec<Problem>) {
    match (common, own) {
        (Value::Object(common), Value::Object(own)) => {
            for (key, own) in own.iter().filter(|(key, _)| common.contains_key(*key)) {
                merge_losses(&common[key], own, &format!("{path}.{}", key.escape_debug()), by_name, found);
            }
        }
        (Value::Array(common), Value::Array(own)) => {
            let by_position = !(by_name && common.iter().chain(own).all(|item| item["name"].is_string()));
            for (index, item) in own.iter().enumerate() {
                let namesake = || common.iter().find(|other| other["name"] == item["name"]);
                let Some(base) = (if by_position { common.get(index) } else { namesake() }) else { continue };
                let path = format!("{path}[{index}]");
                if !base.is_object() && base != item {
                    let cause = "the item at the same position in `spec.podTemplate` overrides it";
                    return found.push(Problem::new(path, cause, "give the list in only one of the templates"));
                }
                if base["name"].as_str().zip(item["name"].as_str()).is_some_and(|(base, own)| base != own) {
                    let cause =
                        "lists are merged by position, so it overrides an item of another name in `spec.podTemplate`";
                    let fix = format!("set `{}` to true", options::MERGE_ARRAYS_BY_NAME.key());
                    return found.push(Problem::new(path, cause, fix));
                }
                merge_losses(base, item, &path, by_name, found);
            }
        }
        _ => {}
    }
}
