#pragma once

#include "baton/status.h"
#include "server/program/config.h"

namespace baton::server {

// Listens, recovers, and serves until SIGTERM or SIGINT. Once in a process.
Status RunDaemon(Config config);

}  // namespace baton::server
