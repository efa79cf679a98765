#pragma once

// A data directory remembers how its data was protected, in empty files beside FORMAT. So a config
// that is cut short or forgotten stops the server, and does not serve the data to everybody.

#include "baton/status.h"
#include "server/program/config.h"

namespace baton::server {

// Refuses a config that lacks a protection which the directory has had, unless it is `insecure`.
Status CheckProtection(const Config& config);

// Once the database has opened the directory, and before anything is served.
Status RecordProtection(const Config& config);

// For a directory that was made from another.
Status CopyProtection(const Path& from, const Path& to);

}  // namespace baton::server
