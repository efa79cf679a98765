#pragma once

// The commands that work on files instead of serving. Each prints its findings to standard output.

#include "server/program/config.h"

namespace baton::server {

// `config.command` is not kServe.
Status RunTool(const Config& config);

}  // namespace baton::server
