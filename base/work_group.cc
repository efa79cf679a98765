#include "base/work_group.h"

#include <utility>

namespace baton {

WorkGroup::WorkGroup(int threads) {
  for (int i = 1; i < threads; ++i) {
    threads_.emplace_back([this] {
      std::unique_lock lock(mutex_);
      while (true) {
        changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
        if (stopping_) return;
        RunNext(lock);
      }
    });
  }
}

WorkGroup::~WorkGroup() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void WorkGroup::RunNext(std::unique_lock<std::mutex>& lock) {
  const Job job = std::move(waiting_.front());
  waiting_.pop_front();
  if (!failure_.ok()) return;
  ++running_;
  lock.unlock();
  const Status status = job();
  lock.lock();
  --running_;
  if (failure_.ok()) failure_ = status;
  changed_.notify_all();
}

void WorkGroup::Add(Job job) {
  std::unique_lock lock(mutex_);
  waiting_.push_back(std::move(job));
  changed_.notify_all();
  if (waiting_.size() > 2 * threads_.size()) RunNext(lock);
}

Status WorkGroup::Finish() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) RunNext(lock);
  changed_.wait(lock, [this] { return running_ == 0; });
  return failure_;
}

}  // namespace baton
