#include "client/src/watch_state.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/src/patient_download.h"
#include "proto/convert.h"

namespace baton::client {
namespace {

Status CheckWatchOptions(const WatchOptions& options) {
  if (options.history != 0 && !options.after) {
    return {Code::kInvalidArgument, "a history id needs the version that it came with, as `after`"};
  }
  return CheckDuration("a time between progress marks", options.progress);
}

}  // namespace

WatchState::WatchState(Connection& connection, const KeyRange& range, const WatchOptions& options)
    : connection_(connection),
      start_timeout_(connection.TimeoutOf(options.call)),
      resume_timeout_(options.resume_timeout),
      on_stop_(options.call.stop, [this] { Stop(); }),
      on_close_(connection.closing(), [this] { Stop(); }),
      version_(options.after.value_or(0)),
      history_(options.history),
      ended_(CheckWatchOptions(options)) {
  *request_.mutable_range() = wire::ToWire(range);
  if (options.after) request_.set_after(*options.after);
  request_.set_progress_ms(options.progress.count());
  request_.set_with_previous(options.with_previous);
}

void WatchState::Next(Callback<Changes> done) {
  if (busy_.exchange(true)) {
    return connection_.loop().Post([done = std::move(done)] {
      done(Status(Code::kInvalidArgument, "another call already waits for this watch"));
    });
  }
  done_ = std::move(done);
  if (ended_.ok()) return Read();
  connection_.loop().Post([self = shared_from_this()] { self->Answer(self->ended_); });
}

void WatchState::Read() {
  std::chrono::milliseconds timeout{0};  // Silence is usual, and keepalive finds a frozen server.
  if (!download_) {
    if (started_) request_.set_after(version_);
    request_.set_history(history_);
    timeout = started_ ? TimeLeft(give_up_at_) : start_timeout_;
    download_ = PrepareDownload(connection_, "/baton.v1.Baton/Watch", request_.SerializeAsString(),
                                stop_.get_token());
  }
  download_->Read(Download::Into(response_), timeout,
                  [self = shared_from_this()](const Result<bool>& read) {
                    if (!read.ok()) return self->OnFailure(read.status());
                    if (!*read) {
                      return self->OnFailure({Code::kUnavailable, "the server ended the watch"});
                    }
                    self->OnResponse();
                  });
}

void WatchState::OnResponse() {
  started_ = true;
  backoff_ = {};
  Changes changes = wire::FromWire(std::move(response_));
  response_ = {};  // Or an idle watch would keep the room of its largest response.
  changes.version = std::max(changes.version, version_.load());

  std::ranges::move(changes.events, std::back_inserter(partial_));
  const auto unfinished =
      std::ranges::upper_bound(partial_, changes.version, {}, &KeyEvent::version);
  if (unfinished == partial_.begin() && !partial_.empty()) return Read();
  std::vector<KeyEvent> rest(std::make_move_iterator(unfinished),
                             std::make_move_iterator(partial_.end()));
  partial_.erase(unfinished, partial_.end());
  changes.events = std::exchange(partial_, std::move(rest));

  version_ = changes.version;
  history_ = changes.history;
  Answer(std::move(changes));
}

void WatchState::OnFailure(const Status& failure) {
  download_.reset();
  partial_.clear();
  if (!backoff_.started()) give_up_at_ = DeadlineAfter(resume_timeout_);

  if (connection_.closing().stop_requested()) {
    ended_ = {Code::kUnavailable, "the client is shutting down"};
  } else if (stopped()) {
    ended_ = {Code::kAborted, "the watch was stopped"};
  } else if (!started_ || !MayPass(failure.code()) || Deadline::clock::now() >= give_up_at_) {
    ended_ = failure;
  }
  if (!ended_.ok()) return Answer(ended_);

  RunAt(connection_.loop(), std::min(DeadlineAfter(backoff_.Next()), give_up_at_),
        stop_.get_token(), [self = shared_from_this()] { self->Read(); });
}

void WatchState::Answer(Result<Changes> result) {
  const Callback<Changes> done = std::exchange(done_, nullptr);
  busy_ = false;
  done(std::move(result));
}

}  // namespace baton::client
