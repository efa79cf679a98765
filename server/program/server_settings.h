#pragma once

#include "baton/status.h"
#include "server/program/config.h"
#include "server/server.h"

namespace baton::server {

// Reads the token file and the certificates that `config` names.
Result<Server::Settings> LoadSettings(const Config& config);

// Call when a reload has been refused. Reads what it can of the token file and the client
// authorities into `settings`, and updates their paths in `config`. Otherwise a mistake in any
// other setting would keep a withdrawn token valid.
void ReloadAccess(const Result<Config>& refused, Config& config, Server::Settings& settings);

// Reads the configuration again, and warns of changes to what only a restart can change.
Result<Config> ReadConfigAgain(const Config& first);

}  // namespace baton::server
