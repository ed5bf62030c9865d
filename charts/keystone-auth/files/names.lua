-- The webhook answers with Keystone's bare names, so whoever may create a group in any domain could create
-- system:masters. This puts "keystone:DOMAIN_ID:" before each name. A project's ID stays, since Keystone chooses it.

local function escape(character)
  return string.format("\\u%04x", character:byte(-1))
end

-- Returns equal JSON with no quote or bracket inside a string, so that patterns can tell its structure,
-- and with no control character, which haproxy would encode.
local function normalise(json)
  json = json:gsub('\\[\\"]', escape)
  json = json:gsub('"[^"]*"', function(text) return (text:gsub("[][{}%c]", escape)) end)
  return (json:gsub("%c", ""))
end

-- Returns the part of a key's value that the pattern captures, or "".
local function field(json, key, pattern)
  return json:match('"' .. key:gsub("%p", "%%%0") .. '"%s*:%s*' .. pattern) or ""
end

local object, list, text, first = "(%b{})", "(%b[])", '"([^"]*)"', '%[%s*"([^"]*)"'

-- Returns the TokenReview for the API server, or nil unless the webhook has signed in a user of a known domain.
local function qualify(answer)
  local status = field(normalise(answer), "status", object)
  local user = field(status, "user", object)
  local name, extra = field(user, "username", text), field(user, "extra", object)
  local domain = field(extra, "alpha.kubernetes.io/identity/user/domain/id", first)
  local project = field(extra, "alpha.kubernetes.io/identity/project/id", first)
  if field(status, "authenticated", "(%a+)") ~= "true" or name == "" or domain == "" then
    return nil
  end

  local prefix, groups = "keystone:" .. domain .. ":", {}
  for group in field(user, "groups", list):gmatch(text) do
    local isProject = group == project and project:match("^[%x-]+$")
    groups[#groups + 1] = '"' .. (isProject and group or prefix .. group) .. '"'
  end
  return string.format(
    '{"apiVersion":"authentication.k8s.io/v1beta1","kind":"TokenReview","status":{"authenticated":true,' ..
    '"user":{"username":"%s","uid":"%s","groups":[%s],"extra":%s}}}',
    prefix .. name, field(user, "uid", text), table.concat(groups, ","), extra)
end

core.register_action("qualify", {"http-res"}, function(txn)
  local review = qualify(txn.sf:res_body())
  if review then
    txn:set_var("txn.review", review)
  end
end)
