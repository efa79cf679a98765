#pragma once

#include "baton/status.h"
#include "server/program/config.h"
#include "server/server.h"

namespace baton::server {

// Reads the token file and the certificates that `config` names.
Result<Server::Settings> LoadSettings(const Config& config);

// For a reload that has been refused. Brings the tokens and client authorities in force, which
// `config` and `settings` have, up to what can be read of their files. Or else any mistake
// elsewhere would keep a withdrawn one valid.
void ReloadAccess(const Result<Config>& refused, Config& config, Server::Settings& settings);

// Reads the configuration again, and warns of changes to what only a restart can change.
Result<Config> ReadConfigAgain(const Config& first);

}  // namespace baton::server
