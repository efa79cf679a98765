#include "server/etcd/watch_stream.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "proto/field_writer.h"
#include "server/access/authorize.h"
#include "server/etcd/errors.h"
#include "server/etcd/key_values.h"
#include "server/rpc/reply_reservation.h"
#include "txn/common/entry_view.h"
#include "txn/common/memory_charge.h"
#include "txn/database.h"

namespace baton::server::etcd {
namespace {

constexpr std::int64_t kNoWatch = -1;
constexpr std::chrono::seconds kNotifyPause{5};
// Each gets a response, but a client cannot make us owe it any number.
constexpr int kProgressRequestsMax = 1024;
constexpr std::uint64_t kRequestsAheadMax = 256;

KeyRange WatchedBy(const pb::WatchCreateRequest& request) {
  if (request.key().empty() && request.range_end().empty()) return KeyRange::Only(kZeroByte);
  return RangeOf(request);
}

void WriteKeyValue(wire::FieldWriter& out, int field, std::string_view key,
                   const EntryView& entry) {
  using M = mvccpb::KeyValue;
  out.Message(field, key.size() + entry.value.size(), [&] {
    out.Bytes(M::kKeyFieldNumber, key);
    out.Number(M::kCreateRevisionFieldNumber, entry.metadata.created);
    out.Number(M::kModRevisionFieldNumber, entry.version);
    out.Number(M::kVersionFieldNumber, entry.metadata.writes);
    out.Bytes(M::kValueFieldNumber, entry.value);
    out.Number(M::kLeaseFieldNumber, entry.metadata.lease);
  });
}

// To an encoded WatchResponse. One write may have thousands of watchers, so this makes no objects.
void AppendEvents(std::span<const KeyEvent> events, std::string& response) {
  using M = mvccpb::Event;
  wire::FieldWriter out(response);
  for (const KeyEvent& event : events) {
    out.Message(pb::WatchResponse::kEventsFieldNumber, event.key.size() + event.value.size(), [&] {
      const bool is_put = event.kind == KeyEvent::Kind::kPut;
      out.Number(M::kTypeFieldNumber, is_put ? M::PUT : M::DELETE);
      WriteKeyValue(out, M::kKvFieldNumber, event.key,
                    {event.value, event.version, 0, is_put ? event.metadata : Metadata()});
      if (const std::optional<Entry>& previous = event.previous) {
        WriteKeyValue(out, M::kPrevKvFieldNumber, event.key,
                      {previous->value, previous->version, 0, previous->metadata});
      }
    });
  }
}

// How many of the first events fit into one. At least one does.
std::size_t CountForFragment(std::span<const KeyEvent> events) {
  std::uint64_t bytes = 0;
  for (std::size_t count = 0; count < events.size(); ++count) {
    bytes += ReplyBytesOf(events[count]);
    if (count > 0 && bytes > kRequestBytesMax) return count;
  }
  return events.size();
}

}  // namespace

struct WatchStream::Watcher {
  Watcher(Call& call, const pb::WatchCreateRequest& request, std::int64_t number)
      : id(number),
        start(request.start_revision()),
        notifies(request.progress_notify()),
        fragments(request.fragment()),
        skips_puts(std::ranges::count(request.filters(), pb::WatchCreateRequest::NOPUT) > 0),
        skips_deletes(std::ranges::count(request.filters(), pb::WatchCreateRequest::NODELETE) > 0),
        counted(call.quota(), Resource::kCalls, 1) {}

  bool Skips(const KeyEvent& event) const {
    return event.kind == KeyEvent::Kind::kPut ? skips_puts : skips_deletes;
  }

  const std::int64_t id;
  const Revision start;  // 0 for from its creation on.
  const bool notifies;
  const bool fragments;
  const bool skips_puts;
  const bool skips_deletes;
  const Reservation counted;
  std::unique_ptr<Watch> watch;
  Revision through = 0;  // All its events up to here have been queued.
  Revision asked_for = 0;
  Instant last_sent = Clock::System().Now();
  bool is_cancelled = false;
};

Task<> WatchStream::Run() {
  Task<> writing = responses_.Run();
  const std::stop_callback on_stop(call_.stopped(), [this] {
    for (const auto& [id, watcher] : watchers_) watcher->watch->Stop();
    responses_.Close();
    changed_.Notify();
  });
  while (!is_stopped()) {
    if (progress_requests_ > 0) {
      co_await AnswerProgressRequests();
    } else {
      co_await changed_.Wait();
    }
  }
  while (following_ > 0) co_await changed_.Wait();
  watchers_.clear();
  co_await std::move(writing);
}

// So a client that does not read cannot make us owe it any number of answers.
Task<> WatchStream::AwaitRoom() {
  if (++requests_ % kRequestsAheadMax == 0) co_await responses_.AwaitBacklog();
}

void WatchStream::Handle(const pb::WatchRequest& request) {
  if (request.has_create_request()) Create(request.create_request());
  if (request.has_cancel_request()) {
    const auto found = watchers_.find(request.cancel_request().watch_id());
    if (found != watchers_.end()) Cancel(*found->second);
  }
  if (request.has_progress_request()) {
    progress_requests_ = std::min(progress_requests_ + 1, kProgressRequestsMax);
    changed_.Notify();
  }
}

void WatchStream::Send(pb::WatchResponse& response, std::int64_t id, Revision revision,
                       std::span<const KeyEvent> events) {
  response.set_watch_id(id);
  response.mutable_header()->set_revision(revision);
  context_.Complete(*response.mutable_header());
  shown_ = std::max(shown_, revision);
  std::string message = response.SerializeAsString();
  AppendEvents(events, message);
  responses_.Push(std::move(message));
}

// Beginning and ending.

Status WatchStream::CheckNew(const pb::WatchCreateRequest& request, const KeyRange& range) const {
  BATON_TRY(AuthorizeRead(call_.principal(), range));
  BATON_TRY(context_.database.limits().CheckRange(range));
  if (range.empty()) return ErrorOf(Fault::kEmptyWatchRange);
  if (request.watch_id() != 0 &&
      (request.watch_id() == kNoWatch || watchers_.contains(request.watch_id()))) {
    return ErrorOf(Fault::kDuplicateWatchId);
  }
  const bool has_room =
      call_.quota().Allows(Resource::kCalls, call_.worker.server_state().limits->calls);
  return has_room ? Status() : ErrorOf(Fault::kTooManyRequests);
}

void WatchStream::Create(const pb::WatchCreateRequest& request) {
  const Revision now = context_.newest();
  Watch::Options options{
      .range = WatchedBy(request),
      .progress = request.progress_notify() ? kNotifyPause : std::chrono::hours(1),
      .with_previous = request.prev_kv()};
  pb::WatchResponse created;
  created.set_created(true);
  if (const Status allowed = CheckNew(request, options.range); !allowed.ok()) {
    call_.worker.stats().CountFailure(allowed.code());
    created.set_canceled(true);
    created.set_cancel_reason(ToEtcd(allowed).error_message());
    return Send(created, kNoWatch, now);
  }
  while (request.watch_id() == 0 && watchers_.contains(next_id_)) ++next_id_;
  const auto watcher = std::make_shared<Watcher>(
      call_, request, request.watch_id() != 0 ? request.watch_id() : next_id_++);
  Send(created, watcher->id, now);

  watcher->through = watcher->start == 0 ? now : std::max<Revision>(watcher->start, 1) - 1;
  watcher->watch = context_.OpenWatch(std::move(options), watcher->through);
  watchers_.emplace(watcher->id, watcher);
  if (const Revision oldest = context_.compacted();
      watcher->start != 0 && watcher->start < oldest) {
    return Cancel(*watcher, std::max<Revision>(oldest, 1));
  }
  changed_.Notify();
  Follow(watcher);
}

void WatchStream::Cancel(Watcher& watcher, Revision compacted) {
  pb::WatchResponse response;
  response.set_canceled(true);
  response.set_compact_revision(compacted);
  Send(response, watcher.id, context_.newest());
  watcher.is_cancelled = true;
  watcher.watch->Stop();
  watchers_.erase(watcher.id);
  changed_.Notify();
}

// Events.

Detached WatchStream::Follow(std::shared_ptr<Watcher> watcher) {
  ++following_;
  const Status ended = co_await Relay(*watcher);
  if (!watcher->is_cancelled && !is_stopped()) {
    if (ended.code() == Code::kHistoryGone) {
      Cancel(*watcher, std::max<Revision>(context_.compacted(), 1));
    } else {
      call_.Stop(ended);
    }
  }
  watcher.reset();
  --following_;
  changed_.Notify();
}

Task<Status> WatchStream::Relay(Watcher& watcher) {
  // One write can wake any number of watches, and each makes a copy of it.
  ReplyReservation reservation(call_);
  watcher.watch->OnGather([&reservation](std::uint64_t bytes) { return reservation.Begin(bytes); });
  // The engine gives a large commit in pages, but a client must get it as one.
  std::vector<KeyEvent> events;
  std::uint64_t bytes = 0;
  MemoryCharge charge(context_.caller, [&bytes] { return bytes; });
  while (true) {
    // Its events gather meanwhile. So the busier the stream, the fewer and fuller its responses.
    co_await responses_.AwaitBacklog();
    Result<Changes> changes = co_await watcher.watch->Next();
    reservation.End();
    BATON_CO_TRY(changes);
    std::vector<KeyEvent>& page = changes->events;
    std::erase_if(page, [&watcher](const KeyEvent& event) { return watcher.Skips(event); });
    for (const KeyEvent& event : page) bytes += ReplyBytesOf(event);
    if (events.empty()) {
      events = std::move(page);
    } else {
      std::ranges::move(page, std::back_inserter(events));
    }
    const bool is_whole = events.empty() || events.back().version <= changes->version;
    if (!is_whole && bytes > context_.caller.reply_bytes_max) {
      co_return ReplyTooLarge(context_.caller.reply_bytes_max);
    }
    const bool must_wait = !is_whole || holds_events_;
    if (must_wait && !charge.Update().ok()) co_return ErrorOf(Fault::kTooManyRequests);
    if (!is_whole) continue;
    co_await Deliver(watcher, std::exchange(events, {}), static_cast<Revision>(changes->version));
    bytes = 0;
    (void)charge.Update();  // It only shrinks.
  }
}

Task<> WatchStream::Deliver(Watcher& watcher, std::vector<KeyEvent> events, Revision through) {
  std::span<KeyEvent> rest = events;
  while (holds_events_ && through > shown_ && !watcher.is_cancelled && !is_stopped()) {
    const auto is_shown = [this](const KeyEvent& one) {
      return static_cast<Revision>(one.version) <= shown_;
    };
    const std::size_t early = std::ranges::partition_point(rest, is_shown) - rest.begin();
    SendEvents(watcher, rest.first(early), shown_);
    rest = rest.subspan(early);
    co_await changed_.Wait();
  }
  if (watcher.is_cancelled) co_return;
  SendEvents(watcher, rest, through);

  // Until the data gets to a watch's start, its place is only a number that the client chose.
  if (watcher.notifies && through >= watcher.start &&
      Clock::System().Now() - watcher.last_sent >= kNotifyPause / 2) {
    pb::WatchResponse progress;
    Send(progress, watcher.id, through);
    watcher.last_sent = Clock::System().Now();
  }
}

void WatchStream::SendEvents(Watcher& watcher, std::span<KeyEvent> events, Revision through) {
  pb::WatchResponse response;
  while (!events.empty()) {
    const std::size_t count = watcher.fragments ? CountForFragment(events) : events.size();
    response.set_fragment(count < events.size());
    Send(response, watcher.id, through, events.first(count));
    events = events.subspan(count);
    if (watcher.notifies) watcher.last_sent = Clock::System().Now();
  }
  if (through <= watcher.through) return;
  watcher.through = through;
  if (awaits_progress_) changed_.Notify();
}

// Progress.

// The first step lets watches that are far behind catch up, so that the second, in which events are
// held back, is short.
Task<> WatchStream::AnswerProgressRequests() {
  const int requests = std::exchange(progress_requests_, 0);
  Revision revision = context_.newest();
  awaits_progress_ = true;
  co_await AwaitAllAt(revision, false);
  shown_ = std::max(shown_, revision);
  holds_events_ = true;
  co_await AwaitAllAt(revision, true);
  awaits_progress_ = holds_events_ = false;
  changed_.Notify();

  const auto has_started = [revision](const auto& one) { return one.second->start <= revision; };
  if (!std::ranges::all_of(watchers_, has_started)) co_return;
  for (int i = 0; i < requests; ++i) {
    pb::WatchResponse progress;
    Send(progress, kNoWatch, revision);
  }
  co_await responses_.AwaitBacklog();
}

Task<> WatchStream::AwaitAllAt(Revision& target, bool exactly) {
  while (!is_stopped()) {
    if (exactly) target = shown_;
    // No commit is as short as one byte, so none lies just after another. See RevisionAt.
    const auto durable = static_cast<Revision>(context_.database.durable());
    const Revision needed = target == durable + 1 ? durable : target;
    bool are_all_there = true;
    for (const auto& [id, watcher] : watchers_) {
      if (watcher->through >= needed) continue;
      are_all_there = false;
      if (std::exchange(watcher->asked_for, needed) != needed) {
        watcher->watch->RequestProgress(needed);
      }
    }
    if (are_all_there) co_return;
    co_await changed_.Wait();
  }
}

}  // namespace baton::server::etcd
