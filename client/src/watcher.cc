#include "baton/watcher.h"

#include <ranges>

#include "baton/client.h"
#include "client/src/blocking.h"
#include "client/src/pool.h"
#include "client/src/watch_state.h"

namespace baton::client {

static_assert(std::ranges::input_range<Watcher>);

void Client::WatchAsync(const KeyRange& range, Callback<Watcher> done,
                        const WatchOptions& options) {
  const auto state = std::make_shared<WatchState>(pool_->Pick(), range, options);
  // The first progress mark shows that the watch stands, and where.
  state->Next([state, done = std::move(done)](const Result<Changes>& mark) {
    if (!mark.ok()) return done(mark.status());
    done(Watcher(state));
  });
}

Result<Watcher> Client::Watch(const KeyRange& range, const WatchOptions& options) {
  return Await<Result<Watcher>>([&](auto done) { WatchAsync(range, done, options); });
}

Watcher& Watcher::operator=(Watcher&& other) noexcept {
  const Watcher replaced(std::exchange(state_, std::move(other.state_)));
  return *this;
}

Watcher::~Watcher() {
  if (state_) state_->Stop();
}

void Watcher::NextAsync(Callback<Changes> done) { state_->Next(std::move(done)); }

Result<Changes> Watcher::Next() {
  return Await<Result<Changes>>([this](auto done) { NextAsync(done); });
}

void Watcher::Stop() { state_->Stop(); }

Position Watcher::version() const { return state_->version(); }

std::uint64_t Watcher::history() const { return state_->history(); }

std::optional<Result<Changes>> Watcher::Pull() {
  Result<Changes> changes = Next();
  if (changes.status().code() == Code::kAborted && state_->stopped()) return std::nullopt;
  return changes;
}

}  // namespace baton::client
