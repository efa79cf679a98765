#include "base/background_thread.h"

#include <pthread.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <mutex>
#include <thread>
#include <utility>

namespace baton {
namespace {

namespace asio = boost::asio;

struct RepeatingJob {
  asio::steady_timer timer;
  std::chrono::milliseconds pause;
  std::function<void()> run;
};

void Schedule(const std::shared_ptr<RepeatingJob>& job) {
  job->timer.expires_after(job->pause);
  job->timer.async_wait([job](const boost::system::error_code& cancelled) {
    if (cancelled) return;
    job->run();
    Schedule(job);
  });
}

}  // namespace

struct BackgroundThread::Loop {
  asio::io_context context{1};
  std::thread thread;
  // What Wake posts may have run, and its owner have let go of this thread, before Wake returns.
  std::mutex waking;
};

BackgroundThread::BackgroundThread(const char* name) : loop_(std::make_unique<Loop>()) {
  loop_->thread = std::thread([this, name, &context = loop_->context] {
    NameThisThread(name);
    const Binding binding(*this);
    const auto keep_running = asio::make_work_guard(context);
    context.run();
  });
}

BackgroundThread::~BackgroundThread() {
  asio::post(loop_->context, [this] { loop_->context.stop(); });
  loop_->thread.join();
  const std::scoped_lock last_wake_has_returned(loop_->waking);
}

void BackgroundThread::Every(std::chrono::milliseconds pause, std::function<void()> job) {
  Schedule(std::make_shared<RepeatingJob>(
      RepeatingJob{asio::steady_timer(loop_->context), pause, std::move(job)}));
}

void BackgroundThread::Wake() {
  const std::scoped_lock lock(loop_->waking);
  asio::post(loop_->context, [this] { RunPosted(); });
}

void NameThisThread(const char* name) { pthread_setname_np(pthread_self(), name); }

}  // namespace baton
