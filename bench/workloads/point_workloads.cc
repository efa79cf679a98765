// Workloads on one key at a time, drawn evenly from so many that clients seldom meet.

#include <utility>

#include "bench/workloads/table_workload.h"

namespace baton::bench {
namespace {

class PointRead final : public TableWorkload {
 public:
  using TableWorkload::TableWorkload;

  Task<Outcome> Transact(Client& client) override {
    const Table::Key key = table_.Any(client.random);
    const Found found = co_await client.session.Get(key.view());
    co_return Outcome{CheckPresent(key.view(), found)};
  }
};

class PointWrite final : public TableWorkload {
 public:
  using TableWorkload::TableWorkload;

  Task<Outcome> Transact(Client& client) override {
    const Table::Key key = table_.Any(client.random);
    Status put = co_await client.session.Put(key.view(), FillerValue());
    co_return Outcome{std::move(put)};
  }
};

class ReadModifyWrite final : public TableWorkload {
 public:
  using TableWorkload::TableWorkload;

  Task<Outcome> Transact(Client& client) override {
    const Table::Key key = table_.Any(client.random);
    const Body body = [&key](Attempt& attempt) { return Rewrite(attempt, key); };
    co_return co_await client.session.Run(writer_, body);
  }
};

}  // namespace

std::unique_ptr<Workload> MakePointRead(const Options& options) {
  return std::make_unique<PointRead>(options);
}

std::unique_ptr<Workload> MakePointWrite(const Options& options) {
  return std::make_unique<PointWrite>(options);
}

std::unique_ptr<Workload> MakeReadModifyWrite(const Options& options) {
  return std::make_unique<ReadModifyWrite>(options);
}

}  // namespace baton::bench
