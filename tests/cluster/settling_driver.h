#pragma once

#include <string>

#include "tests/checker/client_driver.h"
#include "tests/cluster/link.h"

namespace baton::stress {

// Sends every write through a Link, so that a failure means that nothing was written.
class SettlingDriver final : public history::ClientDriver {
 public:
  explicit SettlingDriver(Link& link)
      : ClientDriver([&link]() -> client::Client& { return link.client(); }), link_(link) {}

  Status Begin(const TransactionOptions& options) override;
  Result<Tally> Clear(const KeyRange& range) override;
  Result<baton::Commit> Commit() override;
  Result<OneShotResult> Apply(const OneShot& request) override { return link_.Apply(request); }

 private:
  Result<Tally> ClearInOwnTransaction(const KeyRange& range);

  Link& link_;
  std::string id_;  // Of the open transaction. Empty if that is read-only.
};

}  // namespace baton::stress
