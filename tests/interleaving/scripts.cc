#include "tests/interleaving/scripts.h"

#include <gtest/gtest.h>

#include <utility>

#include "base/error.h"

namespace baton::scripts {

using history::Recorder;

Script InTurn(std::vector<Script> steps) {
  return [steps = std::move(steps)](Recorder& client) {
    for (const Script& step : steps) BATON_TRY(step(client));
    return Status();
  };
}

Script Begin(TransactionOptions options) {
  return [options = std::move(options)](Recorder& client) { return client.Begin(options); };
}

Script TryCommit() { return &Recorder::Commit; }

Script InTransaction(std::vector<Script> steps, TransactionOptions options) {
  return InTurn({Begin(std::move(options)), InTurn(std::move(steps)), TryCommit()});
}

Script Get(std::string key, Locking locking) {
  return [key = std::move(key), locking](Recorder& client) {
    return client.Get(key, locking).status();
  };
}

Script Scan(KeyRange range, Locking locking) {
  const ScanOptions options{.range = std::move(range), .locking = locking};
  return [options](Recorder& client) { return client.Scan(options).status(); };
}

Script Count(KeyRange range) {
  return [range = std::move(range)](Recorder& client) { return client.Count(range).status(); };
}

Script Perform(Operation write) {
  return [write = std::move(write)](Recorder& client) {
    if (client.in_transaction()) return client.Write(write);
    return client.Apply({.operations = {write}}).status();
  };
}

Script Put(std::string key, std::string value) {
  return Perform(Operation::Put(std::move(key), std::move(value)));
}

Script Delete(std::string key) { return Perform(Operation::Delete(std::move(key))); }

Script Expect(std::string key, std::optional<std::string> value) {
  return [key = std::move(key), value = std::move(value)](Recorder& client) {
    const Result<std::optional<Entry>> found = client.Get(key);
    BATON_TRY(found);
    EXPECT_EQ(*found ? (*found)->value : "absent", value.value_or("absent")) << key;
    return Status();
  };
}

Script Apply(OneShot request) {
  return
      [request = std::move(request)](Recorder& client) { return client.Apply(request).status(); };
}

}  // namespace baton::scripts
