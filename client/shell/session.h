#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/client.h"
#include "baton/status.h"
#include "client/shell/answer.h"
#include "client/shell/command.h"
#include "client/shell/printer.h"
#include "client/shell/terminal/wait_note.h"

namespace baton::shell {

// Runs commands one after another, and keeps the transaction or batch that they open.
//
// Invariant: after a `begin` or `batch`, even a failed one, no command runs on its own until a
//            `commit` or `rollback`. After a failure there, nothing commits unless `rollback to`
//            has undone it. So the rest of a script can never land alone.
// Threads:   one at a time.
class Session {
 public:
  // Where the commands come from. A person at a prompt sees a typo and types the line again, so
  // there it dooms nothing.
  enum class Input : std::uint8_t { kArguments, kScript, kPrompt };

  // The caller prints the answers, and the session only what comes before them.
  Session(client::Client& client, Printer& printer, Input input)
      : client_(client), printer_(printer), input_(input) {}

  // Nothing for a blank line or a comment. `call` can interrupt a wait, a watch or a transfer.
  std::optional<Result<Answer>> RunLine(std::string_view line, const client::CallOptions& call);
  Result<Answer> RunWords(std::span<const std::string> words, const client::CallOptions& call);

  bool in_transaction() const { return transaction_.has_value(); }
  bool in_batch() const { return batch_.has_value(); }
  // For the prompt, such as "txn, read only". Empty if nothing is open.
  std::string State() const;

  // Drops the open transaction or batch.
  void RollBack();

 private:
  struct Batch {
    OneShot one_shot;
    std::vector<Verb> verbs;
  };

  bool open() const { return in_transaction() || in_batch(); }
  bool doomed() const { return !doom_.ok(); }

  Status Mistyped(std::string_view first_word, const Status& failure);
  Result<Answer> Run(Command command, const client::CallOptions& call);
  Status PrepareFile(Command& command, const client::CallOptions& call);
  Result<Answer> RunAlone(Command command, const client::CallOptions& call);
  Result<Answer> RunInTransaction(Command command, const client::CallOptions& call);
  Result<Answer> RunInBatch(Command command, const client::CallOptions& call);

  client::Client& client_;
  Printer& printer_;
  const Input input_;
  LockForecast locks_;
  TransactionOptions begun_;
  std::optional<client::Transaction> transaction_;
  std::optional<Batch> batch_;
  Status doom_;  // The first failure in the open transaction or batch.
};

}  // namespace baton::shell
