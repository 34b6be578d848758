-- Argo CD's health check for the four Flink kinds, under Drey and under the Java operator.
-- Argo CD gives it the resource as `obj`, and no string library.
-- luacheck: read globals obj

local status = obj.status or {}
local job_state = (status.jobStatus or {}).state
local error_text = status.error ~= "" and status.error or nil

local function health(word, message)
  return { status = word, message = message }
end

local function starts_with(text, prefix)
  return text >= prefix and text < prefix .. "~"
end

-- Only Drey's conditions name a generation.
local function conditions_by_drey()
  local by_type = {}
  for _, condition in ipairs(status.conditions or {}) do
    if condition.observedGeneration ~= nil then
      by_type[condition.type] = condition
    end
  end
  return by_type
end

local function holds(condition)
  return condition ~= nil and condition.status == "True"
end

-- Of a FlinkDeployment under Drey. Nil if it is suspended or has finished.
local function by_conditions(conditions)
  if holds(conditions.Stalled) then
    return health("Degraded", conditions.Stalled.message)
  elseif holds(conditions.Reconciling) then
    return health(status.lifecycleState == "FAILED" and "Degraded" or "Progressing", conditions.Reconciling.message)
  elseif holds(conditions.Ready) then
    return health("Healthy", conditions.Ready.message)
  end
end

local function by_states()
  local lifecycle, job_manager = status.lifecycleState, status.jobManagerDeploymentStatus
  if lifecycle == "ROLLED_BACK" then
    return health("Degraded", "This spec did not become stable, so the last stable one runs.")
  elseif error_text ~= nil or lifecycle == "FAILED" or job_manager == "ERROR" then
    return health("Degraded", error_text or "The job or its JobManager has failed.")
  elseif lifecycle == "SUSPENDED" then
    return health("Suspended", "The job is suspended.")
  elseif job_state == "FAILING" or job_state == "RESTARTING" then
    return health("Degraded", "The job is " .. job_state .. ".")
  elseif lifecycle ~= "STABLE" then
    return health("Progressing", "The resource is " .. (lifecycle or "new") .. ".")
  elseif (obj.spec or {}).job == nil then
    local message = "The JobManager is " .. (job_manager or "new") .. "."
    return health(job_manager == "READY" and "Healthy" or "Progressing", message)
  end
  local is_well = job_state == "RUNNING" or job_state == "FINISHED"
  return health(is_well and "Healthy" or "Progressing", "The job is " .. (job_state or "new") .. ".")
end

local function job_or_cluster()
  local conditions = conditions_by_drey()
  local is_current = status.observedGeneration == obj.metadata.generation
  if is_current then
    return by_conditions(conditions) or by_states()
  end
  -- Without Drey's conditions, `observedGeneration` stays behind for good in these two cases.
  if next(conditions) == nil then
    local invalid = '{"type":"org.apache.flink.kubernetes.operator.exception.ValidationException"'
    local is_at_rest = status.lifecycleState == "SUSPENDED" or status.lifecycleState == "CREATED"
    if error_text ~= nil and starts_with(error_text, invalid) then
      return health("Degraded", error_text)
    elseif is_at_rest and ((obj.spec or {}).job or {}).state == "suspended" then
      return health("Suspended", "The job is suspended.")
    end
  end
  -- Any other error may be the one that this edit fixes, and `Degraded` would fail its sync.
  return health("Progressing", error_text or "The operator has not applied this spec yet.")
end

local function blue_green()
  local is_active = status.blueGreenState == "ACTIVE_BLUE" or status.blueGreenState == "ACTIVE_GREEN"
  if job_state == "FAILING" or job_state == "FAILED" or is_active and error_text ~= nil then
    return health("Degraded", error_text or "The job has failed.")
  elseif job_state == "SUSPENDED" then
    return health("Suspended", "The job is suspended.")
  end
  local is_well = is_active and (job_state == "RUNNING" or job_state == "FINISHED")
  return health(is_well and "Healthy" or "Progressing", error_text or status.blueGreenState or "It is new.")
end

local function snapshot()
  if status.state == "COMPLETED" then
    return health("Healthy", status.path)
  end
  local is_lost = status.state == "FAILED" or status.state == "ABANDONED"
  return health(is_lost and "Degraded" or "Progressing", error_text or status.state or "It is new.")
end

if obj.kind == "FlinkStateSnapshot" then
  return snapshot()
elseif obj.kind == "FlinkBlueGreenDeployment" then
  return blue_green()
elseif (obj.metadata.labels or {})["flink.apache.org/canary"] == "true" then
  return health("Healthy", "A canary has no cluster.")
end
return job_or_cluster()
