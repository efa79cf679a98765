#pragma once

#include "baton/client.h"
#include "baton/status.h"
#include "client/shell/answer.h"
#include "client/shell/command.h"
#include "client/shell/printer.h"

namespace baton::shell {

// Prints events as they come, until a stop is requested or the transaction that reaches the
// command's limit has been printed whole.
Result<WatchEnded> Watch(client::Client& client, const Command& command, const Printer& printer,
                         const client::CallOptions& call);

}  // namespace baton::shell
