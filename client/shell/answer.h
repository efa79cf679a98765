#pragma once

// What a command gives, before it is put in words for people or for programs.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/one_shot.h"
#include "base/status.h"
#include "base/types.h"
#include "client/admin.h"
#include "client/call.h"
#include "client/shell/command.h"

namespace baton::shell {

struct Done {};
struct Queued {};  // In a batch, until its commit.

struct Items {
  std::vector<Item> items;
  bool keys_only = false;
};

struct BatchResult {
  std::vector<Verb> verbs;  // One for each of `result.results`.
  OneShotResult result;
};

using Help = std::vector<Syntax>;

using Answer = std::variant<Done, Queued, std::optional<Entry>, Commit, client::Sum, Items, Tally,
                            BatchResult, Help, client::ServerStatus, client::LockListing,
                            client::TransactionListing, std::vector<client::WaitTotals>>;

// Whole lines. Keys and values are spelled so that they can be pasted back.
std::string ToText(const Answer& answer);
std::string ToText(const Status& failure);

// Exactly one line.
std::string ToJson(const Answer& answer);
std::string ToJson(const Status& failure);

}  // namespace baton::shell
