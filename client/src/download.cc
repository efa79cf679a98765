#include "client/src/download.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <atomic>
#include <optional>
#include <stop_token>
#include <utility>

#include "base/error.h"
#include "client/src/connection.h"
#include "client/src/timer.h"
#include "proto/buffers.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"

namespace baton::client {
namespace {

// One operation is in flight at a time, so the download is its own tag.
class GrpcDownload final : public Download,
                           public Event,
                           public std::enable_shared_from_this<GrpcDownload> {
 public:
  GrpcDownload(Connection& connection, std::string method, std::string_view request,
               const std::stop_token& stop)
      : connection_(connection),
        endpoint_(&connection.router().given()),
        method_(std::move(method)),
        request_(wire::ToBuffer(request)),
        on_stop_(stop, [this] { Cancel(Cause::kStopped); }),
        on_close_(connection.closing(), [this] { Cancel(Cause::kClosing); }) {}

  void Read(Parser parse, std::chrono::milliseconds timeout, Callback<bool> done) override {
    reading_ = std::make_unique<Reading>(connection_.loop().activity(), shared_from_this(),
                                         std::move(parse), std::move(done));
    if (timeout.count() != 0) StartTimer(timeout);
    if (stream_) return Continue(true);

    const std::shared_ptr<Channel> channel = connection_.AnyChannel();
    if (!channel) {
      Cancel(Cause::kClosing);
      return connection_.loop().Post([this] { Answer(Outcome()); });
    }
    endpoint_ = &channel->endpoint();
    const Result<std::shared_ptr<grpc::Channel>> socket = channel->Prepare(context_);
    if (!socket.ok()) {
      return connection_.loop().Post([this, failure = socket.status()] { Answer(failure); });
    }
    stream_ =
        grpc::GenericStub(*socket).PrepareCall(&context_, method_, &connection_.loop().queue());
    stream_->StartCall(Tag(Step::kStart));
  }

 private:
  enum class Step : std::uint8_t { kStart, kWrite, kRead, kFinish };
  enum class Cause : std::uint8_t { kNone, kStopped, kClosing, kTimedOut, kGarbled };

  struct Reading {
    Reading(Activity& activity, std::shared_ptr<GrpcDownload> download, Parser parser,
            Callback<bool> callback)
        : hold(activity),
          self(std::move(download)),
          parse(std::move(parser)),
          done(std::move(callback)) {}

    Activity::Hold hold;
    std::shared_ptr<GrpcDownload> self;
    Parser parse;
    Callback<bool> done;
    std::stop_source answered;
  };

  Event* Tag(Step step) {
    step_ = step;
    return this;
  }

  void StartTimer(std::chrono::milliseconds timeout) {
    const std::stop_token answered = reading_->answered.get_token();
    // It runs on the thread that answers, so the download lives unless that has happened.
    RunAt(connection_.loop(), DeadlineAfter(timeout), answered, [this, answered] {
      if (!answered.stop_requested()) Cancel(Cause::kTimedOut);
    });
  }

  void Cancel(Cause cause) {
    Cause none = Cause::kNone;
    if (cause_.compare_exchange_strong(none, cause)) context_.TryCancel();
  }

  void Complete(bool ok) override {
    switch (step_) {
      case Step::kStart:
        reached_server_ = ok;
        if (!ok) return Continue(false);
        return stream_->WriteLast(request_, {}, Tag(Step::kWrite));
      case Step::kWrite:
        return Continue(true);  // If it failed, so will the read.
      case Step::kRead:
        if (ok && cause_ == Cause::kNone && !ParseMessage()) Cancel(Cause::kGarbled);
        if (!ok || cause_ != Cause::kNone) return Continue(false);
        return Answer(true);
      case Step::kFinish:
        return Answer(Outcome());
    }
  }

  bool ParseMessage() {
    const wire::Received received(message_);
    return received.readable() && reading_->parse(received.bytes());
  }

  void Continue(bool ok) {
    if (ok) return stream_->Read(&message_, Tag(Step::kRead));
    stream_->Finish(&status_, Tag(Step::kFinish));
  }

  Result<bool> Outcome() const {
    switch (cause_.load()) {
      case Cause::kStopped:
        return Status(Code::kAborted, "the call was stopped");
      case Cause::kClosing:
        return Status(Code::kUnavailable, "the client is shutting down");
      case Cause::kTimedOut:
        return Error(Code::kUnavailable, "no answer came from {} in time", endpoint_->address);
      case Cause::kGarbled:
        return endpoint_->Lost("the server's answer is garbled");
      case Cause::kNone:
        break;
    }
    if (status_.ok()) return false;
    if (std::optional<Status> failure = wire::FromGrpc(status_)) return *std::move(failure);
    return reached_server_ ? endpoint_->Lost(status_.error_message())
                           : endpoint_->Unreached(status_.error_message());
  }

  // `done` may start the next Read, or drop the download.
  void Answer(Result<bool> result) {
    const std::unique_ptr<Reading> reading = std::move(reading_);
    reading->answered.request_stop();
    reading->done(std::move(result));
  }

  Connection& connection_;
  const Endpoint* endpoint_;
  const std::string method_;
  const grpc::ByteBuffer request_;

  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer message_;
  grpc::Status status_;
  Step step_ = Step::kStart;
  bool reached_server_ = false;
  std::unique_ptr<Reading> reading_;

  std::atomic<Cause> cause_ = Cause::kNone;
  std::stop_callback<std::function<void()>> on_stop_;
  std::stop_callback<std::function<void()>> on_close_;
};

}  // namespace

Download::Parser Download::Into(google::protobuf::MessageLite& message) {
  return [&message](std::string_view bytes) { return wire::Parse(bytes, message).ok(); };
}

std::shared_ptr<Download> Download::Prepare(Connection& connection, std::string method,
                                            std::string_view request, const std::stop_token& stop) {
  return std::make_shared<GrpcDownload>(connection, std::move(method), request, stop);
}

}  // namespace baton::client
