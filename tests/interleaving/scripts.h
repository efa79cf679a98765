#pragma once

// The things that actors do, as values.

#include <optional>
#include <string>
#include <vector>

#include "tests/interleaving/actor.h"

namespace baton::scripts {

// Stops at the first failure.
Script InTurn(std::vector<Script> steps);

Script Begin(TransactionOptions options = {});
Script TryCommit();
Script InTransaction(std::vector<Script> steps, TransactionOptions options = {});

// In the open transaction, or else standalone.
Script Get(std::string key, Locking locking = Locking::kNone);
Script Scan(KeyRange range, Locking locking = Locking::kNone);
Script Count(KeyRange range);
Script Perform(Operation write);
Script Put(std::string key, std::string value);
Script Delete(std::string key);
// A get that fails the test unless it finds `value`.
Script Expect(std::string key, std::optional<std::string> value);

Script Apply(OneShot request);

}  // namespace baton::scripts
