#pragma once

#include "base/status.h"
#include "server/program/config.h"
#include "server/server.h"

namespace baton::server {

// Reads the token file and the certificates that `config` names.
Result<Server::Settings> LoadSettings(const Config& config);

// Reads the configuration again, and warns of changes to what only a restart can change.
Result<Config> ReadConfigAgain(const Config& first);

}  // namespace baton::server
