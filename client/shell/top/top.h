#pragma once

#include <stop_token>

#include "baton/client.h"
#include "baton/status.h"
#include "client/shell/answer.h"
#include "client/shell/command.h"
#include "client/shell/printer.h"

namespace baton::shell {

// Shows each interval as it ends: on a live screen if there is a person and no limit, and otherwise
// through `printer`. Once the server has answered, being away is news to show and no failure,
// unless it is the last news.
Result<TopEnded> Top(client::Client& client, const TopOptions& options, const Printer& printer,
                     const std::stop_token& stop);

}  // namespace baton::shell
