#include "client/src/transaction_state.h"

#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace baton::client {
namespace {

// Enough to make a request's own cost small, and little for the server to work through in one turn.
constexpr std::size_t kHeldBytesMax = 32 * kKiB;

Status Ended() { return {Code::kInvalidArgument, "the transaction has already ended"}; }

Status AbortedBy(const Status& cause) {
  return Error(Code::kAborted, "the transaction failed earlier with {}", cause.ToString());
}

}  // namespace

void TransactionState::Start(Callback<Commit> done, const CallOptions& call) {
  const std::scoped_lock lock(mutex_);
  if (begin_answer_) {
    return connection_.loop().Post(
        [done = std::move(done), answer = *begin_answer_] { done(answer); });
  }
  if (ended_ && begin_.id == 0) return connection_.Refuse(std::move(done), Ended());
  if (const Status sent = BeginOnce(call); !sent.ok()) {
    unknown_to_server_ = sent;
    return connection_.Refuse(std::move(done), Note(sent, true));
  }
  awaiting_begin_.push_back(std::move(done));
  connection_.Await(begin_.id, call, deadline_);
}

void TransactionState::Send(Request request, Reply reply, const CallOptions& call) {
  const std::scoped_lock lock(mutex_);
  if (ended_) return connection_.Refuse(std::move(reply), Ended());
  wrote_ |= request.writes();
  if ((held_count_ != 0 || result_) && request.verb == v1::Request::kCommit) {
    request = TakeHeld(v1::Request::kCommitWrites);
    if (result_) wire::AppendResult(request.body, *result_);
  } else if (held_count_ != 0) {
    SendNow(TakeHeld(v1::Request::kWrites), {}, call);
  }
  SendNow(std::move(request), std::move(reply), call);
}

void TransactionState::SetResult(std::string result) {
  const std::scoped_lock lock(mutex_);
  if (ended_) return;
  result_ = std::move(result);
  wrote_ = true;
}

void TransactionState::Queue(const Operation& write) {
  if (write.key.size() + write.value.size() >= kHeldBytesMax || !CheckDurations(write).ok()) {
    return Send(WriteRequest(write), {});
  }
  const std::scoped_lock lock(mutex_);
  if (ended_) return;
  wrote_ = true;
  wire::AppendToWrites(held_, write);
  if (++held_count_ == wire::kWritesMax || held_.size() >= kHeldBytesMax) {
    SendNow(TakeHeld(v1::Request::kWrites), {}, {});
  }
}

Request TransactionState::TakeHeld(wire::Verb verb) {
  held_count_ = 0;
  return {verb, std::exchange(held_, {})};
}

void TransactionState::SendNow(Request request, Reply reply, const CallOptions& call) {
  const bool commits = wire::Envelope{.verb = request.verb}.commits();
  const bool revives = request.verb == v1::Request::kRollbackTo;
  Connection::Delivery delivery{std::move(reply), shared_from_this(), commits && wrote_};

  Status status =
      revives || unknown_to_server_.ok() ? BeginOnce(call) : AbortedBy(unknown_to_server_);
  if (status.ok()) status = Transmit(std::move(request), delivery, call);
  if (status.ok()) {
    ended_ = commits;
    if (commits) commit_id_ = last_id_;
    if (revives) {
      // Every savepoint is older than the failure, and if this one is unknown the server dooms the
      // transaction itself. So there is no need to wait for the answer.
      unknown_to_server_ = {};
      revival_id_ = last_id_;
    }
    return;
  }

  if (unknown_to_server_.ok()) unknown_to_server_ = status;
  if (commits) End(nullptr);
  const Status told = Note(status, IsAwaited(delivery.reply));
  connection_.Refuse(std::move(delivery.reply), told);
}

void TransactionState::Rollback(StatusCallback done, const CallOptions& call) {
  const std::scoped_lock lock(mutex_);
  if (ended_) return connection_.Refuse(std::move(done), Ended());
  End(std::move(done), call);
}

void TransactionState::Abandon() {
  const std::scoped_lock lock(mutex_);
  if (!ended_) End(nullptr);
}

void TransactionState::Doom(Status cause) {
  BATON_CHECK(!cause.ok());
  const std::scoped_lock lock(mutex_);
  (void)Note(cause, true);
  if (unknown_to_server_.ok()) unknown_to_server_ = std::move(cause);
}

void TransactionState::Refuse(Reply reply, const Status& cause) {
  Doom(cause);
  connection_.Refuse(std::move(reply), cause);
}

Status TransactionState::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

bool TransactionState::was_cut_off() const {
  const std::scoped_lock lock(mutex_);
  return begin_answer_ && begin_answer_->ok() && failure_.code() == Code::kUnavailable &&
         connection_.HasLost({name_, begin_.stream});
}

bool TransactionState::sent_commit() const {
  const std::scoped_lock lock(mutex_);
  return commit_id_ != 0;
}

void TransactionState::OnResponse(const Reply& reply, wire::Response& response) {
  may_start_over_.store(false, std::memory_order_relaxed);  // It is read on this thread.
  std::unique_lock lock(mutex_);
  const bool begins = response.id == begin_.id;
  if (begins) {
    Deliver(Callback<Commit>([this](Result<Commit> begun) { begin_answer_ = std::move(begun); }),
            response);
  }
  if (!response.failure.ok()) {
    response.failure = Note(response.failure, begins ? !awaiting_begin_.empty() : IsAwaited(reply));
  } else if (response.id == revival_id_) {
    failure_ = unknown_to_server_;
  }
  const auto starters = begins ? std::exchange(awaiting_begin_, {}) : decltype(awaiting_begin_)();
  lock.unlock();

  for (const Callback<Commit>& starter : starters) starter(*begin_answer_);  // Now constant.
  Deliver(reply, response);
}

// The server may yet run the request, and will not know that its caller heard of a failure.
Status TransactionState::OnTimeout(std::uint64_t id, const Status& failure) {
  const std::scoped_lock lock(mutex_);
  if (wrote_ && commit_id_ != 0 && id != commit_id_) {
    return Error(Code::kOutcomeUnknown, "{}, and the commit is already on its way",
                 failure.message());
  }
  if (unknown_to_server_.ok()) unknown_to_server_ = failure;
  return failure;
}

Status TransactionState::BeginOnce(const CallOptions& call) {
  if (begin_.id != 0) return {};
  Connection::Delivery delivery{.interceptor = shared_from_this()};
  const auto sent = connection_.TrySend(BeginRequest(options_), delivery, call,
                                        {name_, Connection::kAnyStream, deadline_});
  BATON_TRY(sent);
  begin_ = *sent;
  last_id_ = sent->id;
  return {};
}

Status TransactionState::Transmit(Request request, Connection::Delivery& delivery,
                                  const CallOptions& call) {
  const auto sent =
      connection_.TrySend(std::move(request), delivery, call, {name_, begin_.stream, deadline_});
  BATON_TRY(sent);
  last_id_ = sent->id;
  return {};
}

// A rollback cannot fail: where it does not reach the server, losing the stream has done its work.
void TransactionState::End(StatusCallback done, const CallOptions& call) {
  ended_ = true;
  may_start_over_ = false;
  const bool awaited = done != nullptr;
  // Moved and never copied. `done` may own the transaction, and so must not be dropped in here.
  Connection::Delivery delivery{StatusCallback([done = std::move(done)](const Status& /*ignored*/) {
    if (done) done({});
  })};
  if (begin_.id != 0) {
    connection_.Interrupt(last_id_);  // Or the rollback would queue behind a wait for a lock.
    if (Transmit({v1::Request::kRollback}, delivery, {.timeout = call.timeout}).ok()) return;
  }
  if (awaited) connection_.Refuse(std::move(delivery.reply), Ended());
}

// Records a request's failure, and returns what to tell its caller.
Status TransactionState::Note(const Status& failure, bool awaited) {
  if (failure_.ok()) {
    failure_ = failure;
    failure_told_ = awaited;
  } else if (awaited && failure.code() == Code::kAborted && !std::exchange(failure_told_, true)) {
    return failure_;
  }
  return failure;
}

}  // namespace baton::client
