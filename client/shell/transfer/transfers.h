#pragma once

// The commands that move data between the server and a file. Each shows its progress if standard
// error is a terminal, and ends early once `call.stop` is requested.

#include "baton/client.h"
#include "baton/status.h"
#include "client/shell/answer.h"
#include "client/shell/command.h"

namespace baton::shell {

// Reads the whole file once to check it, and again to write it. A failure of the second reading is
// inside the answer, with the line to resume from.
Result<Imported> Import(client::Client& client, const Command& command,
                        const client::CallOptions& call);

Result<Exported> Export(client::Client& client, const Command& command,
                        const client::CallOptions& call);

Result<Exported> Backup(client::Client& client, const std::string& path,
                        const client::CallOptions& call);

// For `put KEY from file` and `get KEY to file`.
Result<std::string> LoadValue(client::Client& client, const std::string& path,
                              const client::CallOptions& call);
Result<Saved> SaveValue(const Command& get, const std::optional<Entry>& entry);

}  // namespace baton::shell
