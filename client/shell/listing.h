#pragma once

// The answers that can be long. Text is printed a part at a time, and the answer is the last part.
// A line of JSON starts with whether the command succeeded, and so has to wait for all of it.

#include "baton/call.h"
#include "baton/cursor.h"
#include "baton/status.h"
#include "client/shell/answer.h"
#include "client/shell/printer.h"

namespace baton::shell {

Result<Answer> ListItems(client::Cursor cursor, const ScanOptions& scan, const Printer& printer,
                         const client::CallOptions& call);

Result<Answer> ListChanges(client::HistoryCursor cursor, const Printer& printer,
                           const client::CallOptions& call);

}  // namespace baton::shell
