#pragma once

// What surrounds each request of a transaction. Only the files that define Transaction include
// this.

#include <utility>

#include "txn/lock/wakeup.h"
#include "txn/transaction.h"

namespace baton {

template <typename Request>
auto Transaction::Step(Request request) -> decltype(request()) {
  if (doomed()) return Aborted();
  busy_ = true;
  auto task = request();
  if (!task.done()) return EndRequestLater(std::move(task));
  auto outcome = task.await_resume();
  if (Status failure = EndRequest(StatusOf(outcome)); !failure.ok()) return failure;
  return outcome;
}

template <typename Outcome>
Task<Outcome> Transaction::EndRequestLater(Task<Outcome> task) {
  Outcome outcome = co_await task;
  co_await ReturnTo(*caller_.executor);
  if (Status failure = EndRequest(StatusOf(outcome)); !failure.ok()) co_return failure;
  co_return outcome;
}

}  // namespace baton
