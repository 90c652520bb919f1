-- Argo CD starts a PostSync hook only once everything is Healthy, and the hook is what writes the status.
-- So a resource that no run has seen yet, or that is paused, must be Healthy, or the sync would never end.
local paused = (obj.metadata.annotations or {})["multinic.fms.io/paused"]
if paused ~= nil and paused ~= "false" and paused ~= "False" and paused ~= "FALSE" then
  return {status = "Healthy", message = "Paused: " .. paused}
end

local current = {}
for _, condition in ipairs((obj.status or {}).conditions or {}) do
  if condition.observedGeneration == obj.metadata.generation then
    current[condition.type] = condition
  end
end

local ready = current.Ready or current.Available
if current.Degraded ~= nil and current.Degraded.status == "True" then
  return {status = "Degraded", message = current.Degraded.message or ""}
elseif ready == nil then
  return {status = "Healthy", message = "Waiting for the next run"}
elseif ready.status == "True" then
  return {status = "Healthy", message = ready.message or ""}
end

-- Argo CD gives scripts no string library, but text can be compared: this range is what starts with "Waiting".
local reason = ready.reason or ""
local passing = {Pending = true, Progressing = true, Running = true}
if passing[reason] or (reason >= "Waiting" and reason < "Waitinh") then
  return {status = "Progressing", message = ready.message or ""}
end
return {status = "Degraded", message = ready.message or ""}
