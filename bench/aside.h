#pragma once

#include <future>
#include <memory>

#include "base/task.h"
#include "bench/store.h"

namespace baton::bench {
namespace internal {

template <typename T, typename Work>
Detached Fulfil(std::shared_ptr<std::promise<T>> promise, Work work, Session& session) {
  promise->set_value(co_await work(session));
}

}  // namespace internal

// Runs `work`, which takes a Session and gives a Task<T>, for a thread that may block.
template <typename T, typename Work>
std::future<T> RunAside(Store& store, Work work) {
  const auto promise = std::make_shared<std::promise<T>>();
  std::future<T> result = promise->get_future();
  store.StartAside([promise, work](Session& session) { internal::Fulfil(promise, work, session); });
  return result;
}

}  // namespace baton::bench
