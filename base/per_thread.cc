#include "base/per_thread.h"

#include <atomic>
#include <mutex>
#include <vector>

namespace baton {
namespace {

std::atomic<std::size_t> index_limit = 0;

// Holds an index for as long as its thread runs.
class IndexLease {
 public:
  IndexLease() {
    const std::scoped_lock lock(pool().mutex);
    if (pool().free.empty()) pool().free.push_back(index_limit.fetch_add(1));
    index_ = pool().free.back();
    pool().free.pop_back();
  }

  ~IndexLease() {
    const std::scoped_lock lock(pool().mutex);
    pool().free.push_back(index_);
  }

  std::size_t index() const { return index_; }

 private:
  struct Pool {
    std::mutex mutex;
    std::vector<std::size_t> free;
  };

  // Never destroyed, since threads may end after static destructors have run.
  static Pool& pool() {
    static Pool& instance = *new Pool;
    return instance;
  }

  std::size_t index_;
};

}  // namespace

std::size_t internal::LeaseThreadIndex() {
  thread_local const IndexLease lease;
  return lease.index();
}

std::size_t ThreadIndexLimit() { return index_limit.load(); }

}  // namespace baton
