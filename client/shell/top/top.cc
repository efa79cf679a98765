#include "client/shell/top/top.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "base/error.h"
#include "client/shell/terminal/full_screen.h"
#include "client/shell/top/frame.h"

namespace baton::shell {
namespace {

using namespace std::chrono_literals;

// How soon a key, a signal or a new size is noticed, whatever the server does.
constexpr auto kGlance = 50ms;

class Monitor {
 public:
  Monitor(client::Client& client, const TopOptions& options, const Printer& printer,
          std::stop_token stop)
      : admin_(client.admin()), options_(options), printer_(printer), stop_(std::move(stop)) {}

  Status Run() {
    Result<Sample> last = Look();
    if (left_ || !last.ok()) return left_ ? Status() : last.status();
    if (!printer_.json() && options_.limit == 0 && FullScreen::IsPossible()) screen_.emplace();

    // A person should not have to face an empty screen.
    Clock::time_point due =
        last->asked_at + (screen_ ? std::min(options_.every, 250ms) : options_.every);
    for (std::uint64_t number = 1;; ++number) {
      while (Clock::now() < due && Attend()) {
        std::this_thread::sleep_until(std::min(due, Clock::now() + kGlance));
      }
      Result<Sample> next = Look();
      if (left_) return {};
      const bool is_last = number == options_.limit;
      if (!next.ok() && (is_last || !MayComeBack(next.status()))) return next.status();
      BATON_TRY(Show(next.ok() ? Result<Interval>(Between(*last, *next)) : next.status()));
      if (is_last) return {};
      if (next.ok()) last = std::move(next);
      due += options_.every;
      if (due < Clock::now()) due = Clock::now() + options_.every;  // After a stall.
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  static bool MayComeBack(const Status& failure) {
    return failure.code() == Code::kUnavailable || failure.code() == Code::kOverloaded ||
           failure.code() == Code::kOutOfMemory;
  }

  Result<Sample> Look() {
    const Clock::time_point asked_at = Clock::now();
    Result<client::ServerStatus> status = Ask(&client::Admin::GetStatusAsync);
    BATON_TRY(status);
    const Clock::time_point answered_at = Clock::now();
    Result<std::vector<client::WaitTotals>> waits = Ask(&client::Admin::WaitsAsync);
    BATON_TRY(waits);
    Result<client::LockListing> locks = Ask(&client::Admin::LocksAsync);
    BATON_TRY(locks);
    Sample sample{*std::move(status), *std::move(waits), *std::move(locks), asked_at, answered_at};
    if (sample.status.Find("has_leader").value_or(0) == 0) return sample;
    const Result<client::ClusterListing> cluster = Ask(&client::Admin::ClusterAsync);
    BATON_TRY(cluster);
    sample.leader = cluster->leader;
    return sample;
  }

  template <typename T>
  Result<T> Ask(void (client::Admin::*call)(client::Callback<T>, const client::CallOptions&)) {
    const auto promise = std::make_shared<std::promise<Result<T>>>();
    std::future<Result<T>> answer = promise->get_future();
    (admin_.*call)([promise](Result<T> result) { promise->set_value(std::move(result)); },
                   {.timeout = 5s});
    while (Attend()) {
      if (answer.wait_for(kGlance) == std::future_status::ready) return answer.get();
    }
    return Status(Code::kAborted, "interrupted");
  }

  // Sees to the user, and says whether to go on.
  bool Attend() {
    left_ = left_ || stop_.stop_requested() || (screen_ && screen_->AskedToLeave());
    if (!left_ && screen_ && shown_ && screen_->size() != drawn_for_) Draw();
    return !left_;
  }

  Status Show(Result<Interval> interval) {
    if (!screen_) return printer_.PrintPart(AsAnswer(std::move(interval)));
    shown_ = std::move(interval);
    Draw();
    return {};
  }

  void Draw() {
    drawn_for_ = screen_->size();
    if (shown_->ok()) return screen_->Draw(Frame(**shown_, drawn_for_.rows));
    screen_->Draw("Waiting for the server; q leaves\n\n" + ToText(shown_->status()));
  }

  client::Admin admin_;
  const TopOptions options_;
  const Printer& printer_;
  const std::stop_token stop_;
  bool left_ = false;

  std::optional<FullScreen> screen_;
  std::optional<Result<Interval>> shown_;
  ScreenSize drawn_for_;
};

}  // namespace

Result<TopEnded> Top(client::Client& client, const TopOptions& options, const Printer& printer,
                     const std::stop_token& stop) {
  BATON_TRY(Monitor(client, options, printer, stop).Run());
  return TopEnded();
}

}  // namespace baton::shell
