//! The real binary and a real API server, with a stand-in for the node and for Flink.

mod admission;
mod autoscaler;
mod connections;
mod deletion;
mod events;
mod fixtures;
mod governance;
mod history;
mod jars;
mod jvm;
mod leadership;
mod limits;
pub(crate) mod metrics;
mod old_crds;
mod options;
mod parity;
mod process;
pub(crate) mod promises;
pub(crate) mod proxy;
mod resources;
mod sessions;
mod starvation;
mod statuses;
mod stuck;
mod watches;

use crate::harness::{Scenario, scenarios};
pub(crate) use fixtures::job;

pub(crate) fn scenarios() -> Vec<Scenario> {
    scenarios![
        "";
        resources::upgrade_with_truthful_conditions,
        resources::bad_resources_harm_only_themselves,
        resources::created_suspended,
        resources::preflight_spares_the_running_job,
        resources::pod_reason_is_kept,
        resources::failed_pull_spares_the_running_job,
        resources::unhealthy_job_is_restarted_or_reported,
        resources::mistyped_options_do_no_harm,
        resources::steady_job_costs_no_write,
        resources::bad_replies_hurt_only_their_resource,
        admission::admission_guesses_hold_no_upgrade,
        admission::admission_faults_spare_the_job,
        admission::admission_changes_the_image_of_real_pods_only,
        admission::admission_webhook_times_out_and_fails_open,
        admission::admission_alters_deployments,
        admission::admission_and_controllers_keep_their_ingress_fields,
        admission::admission_of_leftover_and_vanishing_services,
        admission::admission_of_a_name_that_another_cluster_uses,
        admission::admission_alters_blue_green_sides,
        governance::example_policies_refuse_what_they_say,
        governance::locked_option_holds_an_edit,
        governance::user_roles_suffice_for_the_commands,
        history::history_outlives_the_operator_and_goes_with_its_resource,
        history::history_spares_a_config_map_of_the_users,
        old_crds::lifecycle_on_the_oldest_crds,
        statuses::lost_status_leaves_the_job_running,
        statuses::lost_status_of_a_suspended_job_starts_nothing,
        statuses::storage_is_not_searched_for_a_status_from_a_backup,
        statuses::lost_status_of_a_session_job_runs_it_once,
        statuses::refused_status_is_reported_and_a_deletion_ends,
        deletion::blocked_deletion_says_why_and_ends,
        deletion::savepoint_timeout_lets_it_go,
        deletion::foreground_deletion,
        deletion::terminating_namespace,
        sessions::slow_main_runs_once,
        sessions::recreated_resource_does_not_run_its_job_twice,
        sessions::cluster_and_jobs_go_together,
        sessions::job_of_another_installation_holds_the_cluster,
        sessions::jar_failures_are_reported,
        jars::large_jar_streams_with_flat_memory,
        jars::too_large_jar_names_the_limit,
        jars::stalled_jar_names_the_limit,
        jars::slow_jar_names_the_total_timeout,
        parity::savepoint_redeploy_of_a_suspended_job,
        parity::session_job_that_ends_at_once_runs_once,
        parity::snapshot_goes_to_the_session_jobs_own_directory,
        parity::difference_is_announced_for_the_java_operators_job,
        autoscaler::stored_overrides_hold_until_a_reset,
        promises::promised_answers_are_given,
        promises::promised_hand_over_from_any_moment,
        process::failed_start_names_the_cause,
        process::failed_watch_may_be_tolerated,
        process::sigterm_flushes_and_releases,
        process::hundred_starts_leave_nothing,
        watches::silent_watch,
        watches::stale_bookmarks,
        watches::recovered_watch_is_soon_healthy,
        watches::half_open_connection,
        watches::forbidden_namespace,
        watches::unreachable_api_server,
        watches::idle_cluster_stays_healthy,
        watches::canary,
        limits::limit_on_specs_spares_the_running_job,
        limits::limit_on_pod_templates_holds_for_many_at_once,
        limits::limit_on_replies_starves_no_other_cluster,
        limits::limit_on_lists_holds_one_object_at_a_time,
        limits::limit_on_a_jobs_cost_holds_at_a_restart,
        limits::limit_on_connections_lets_probes_and_scrapes_through,
        limits::limit_on_open_files_is_raised,
        limits::limit_on_reviews_lets_a_real_one_through,
        connections::kept_connection_ends_with_its_job_manager,
        connections::connections_to_the_api_server_send_at_once,
        starvation::starved_operator_leaves_statuses_alone,
        stuck::limit_on_requests_holds_for_stuck_resources,
        stuck::limit_on_restarts_in_a_row_is_a_pause,
        leadership::standby_takes_over,
        leadership::paused_leader_does_no_harm,
        options::namespaces_follow_a_reload,
        options::label_selector_hands_over_without_a_restart,
        events::sink_log_and_events_hold_no_secret,
        events::failing_events_fail_no_step,
        jvm::trust_store_serves_jars_events_and_metrics,
        jvm::proxy_carries_jars_and_no_call_to_flink,
        jvm::policy_plugin_stops_the_start_until_waived,
        metrics::metrics_tell_of_each_job,
        metrics::deleted_resources_leave_the_metrics,
    ]
}
