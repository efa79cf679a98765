#include "client/src/patient_download.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/not_leader.h"
#include "client/src/backoff.h"
#include "client/src/connection.h"
#include "client/src/timer.h"

namespace baton::client {
namespace {

// Its steps follow one another, so it needs no lock.
class PatientDownload final : public Download,
                              public std::enable_shared_from_this<PatientDownload> {
 public:
  PatientDownload(Connection& connection, std::string method, std::string_view request,
                  std::stop_token stop)
      : connection_(connection),
        method_(std::move(method)),
        request_(request),
        stop_(std::move(stop)) {}

  void Read(Parser parse, std::chrono::milliseconds timeout, Callback<bool> done) override {
    if (download_) return download_->Read(std::move(parse), timeout, std::move(done));
    parse_ = std::move(parse);
    done_ = std::move(done);
    deadline_ = DeadlineAfter(timeout);
    give_up_at_ = std::min(deadline_, DeadlineAfter(kSearchTimeMax));
    if (!connection_.router().in_cluster() || connection_.is_serving()) return Start();
    AwaitNode();
  }

 private:
  // A ping waits for a node as any request does, but a stop may not end it at once. So both wake a
  // timer.
  struct Wait {
    explicit Wait(const std::stop_token& stop) : on_stop(stop, [this] { over.request_stop(); }) {}

    std::stop_source over;
    std::stop_callback<std::function<void()>> on_stop;
    Status outcome;  // Only the loop's thread uses it.
  };

  void AwaitNode() {
    const Activity::Hold hold(connection_.loop().activity());
    const auto wait = std::make_shared<Wait>(stop_);
    StatusCallback on_answer = [wait](const Status& reached) {
      wait->outcome = reached;
      wait->over.request_stop();
    };
    connection_.Send({v1::Request::kPing}, std::move(on_answer),
                     {.timeout = TimeLeft(deadline_), .stop = stop_});
    RunAt(connection_.loop(), DeadlineAfter(kDurationMax), wait->over.get_token(),
          [self = shared_from_this(), wait] {
            if (self->stop_.stop_requested()) {
              return self->Answer(Status(Code::kAborted, "the call was stopped"));
            }
            if (!wait->outcome.ok()) return self->Answer(wait->outcome);
            self->Start();
          });
  }

  void Start() {
    download_ = Download::Prepare(connection_, method_, request_, stop_);
    download_->Read(parse_, TimeLeft(deadline_), [self = shared_from_this()](Result<bool> read) {
      if (!self->MayTryAgain(read.status())) return self->Answer(std::move(read));
      RunAt(self->connection_.loop(),
            DeadlineAfter(std::min(self->backoff_.Next(), kReconnectPause)),
            self->connection_.closing(), [self] { self->AwaitNode(); });
    });
  }

  bool MayTryAgain(const Status& failure) const {
    if (failure.code() != Code::kUnavailable || connection_.closing().stop_requested()) {
      return false;
    }
    const Router& router = connection_.router();
    return router.MayTryAgain(failure, deadline_) ||
           ((router.in_cluster() || IsNotLeader(failure)) && Deadline::clock::now() < give_up_at_);
  }

  void Answer(Result<bool> result) { std::exchange(done_, nullptr)(std::move(result)); }

  Connection& connection_;
  const std::string method_;
  const std::string request_;
  const std::stop_token stop_;
  std::shared_ptr<Download> download_;

  // For the first Read.
  Parser parse_;
  Callback<bool> done_;
  Deadline deadline_ = kNoDeadline;
  Deadline give_up_at_ = kNoDeadline;
  Backoff backoff_;
};

}  // namespace

std::shared_ptr<Download> PrepareDownload(Connection& connection, std::string method,
                                          std::string_view request, const std::stop_token& stop) {
  return std::make_shared<PatientDownload>(connection, std::move(method), request, stop);
}

}  // namespace baton::client
