#pragma once

#include <functional>
#include <string_view>
#include <thread>
#include <vector>

#include "baton/client.h"
#include "baton/key_range.h"
#include "client/shell/command.h"

namespace baton::shell {

// While it lives, and a command is slow, looks for the lock that the command waits for, and says
// on standard error who holds it. The server does not tell a client that it waits, so this is
// learned from the listings. Without the right to see them, it says nothing.
//
// Threads:  it looks from a thread of its own, which the destructor joins.
// Lifetime: ends before the client.
class WaitNote {
 public:
  // Whether the command may lock a key. Called on another thread.
  using MayLock = std::function<bool(std::string_view key)>;

  WaitNote(client::Client& client, MayLock may_lock);

 private:
  std::jthread thread_;
};

// Follows a session's commands, to know which keys each may have to wait for.
//
// Threads: one at a time.
class LockForecast {
 public:
  // `open` tells whether a transaction or batch is. Null for a command that never waits. The result
  // lasts until the next call.
  WaitNote::MayLock Foresee(const Command& command, bool open);

 private:
  std::vector<KeyRange> named_;  // By the open transaction or batch, whose commit may lock them.
  std::vector<KeyRange> wanted_;
};

}  // namespace baton::shell
