#pragma once

// A data directory remembers whether it has been served with tokens or with client certificates, in
// empty marker files beside FORMAT. So a config that is cut short or forgotten stops the server,
// and does not serve the data to everybody.

#include "baton/status.h"
#include "server/program/config.h"

namespace baton::server {

// Refuses a config that lacks a setting for which the directory has a marker, unless it is
// `insecure`.
Status CheckAccessMarkers(const Config& config);

// Call once the database has opened the directory, and before anything is served.
Status WriteAccessMarkers(const Config& config);

// For a directory that was made from another.
Status CopyAccessMarkers(const Path& from, const Path& to);

}  // namespace baton::server
