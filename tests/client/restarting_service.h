#pragma once

#include <cstdint>

#include "baton/v1/baton.grpc.pb.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"

namespace baton {

// Watches of a server that restarts after each commit, and has a new history id each time. Commit
// `v` is a put of "k" under HistoryOf(v). After commit kLast, its directory is wiped.
class RestartingService final : public v1::Baton::Service {
 public:
  static constexpr Position kLast = 3;

  // Too large for a double.
  static std::uint64_t HistoryOf(Position version) { return UINT64_MAX - version; }

  grpc::Status Watch(grpc::ServerContext* /*context*/, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchResponse>* writer) override {
    const Position after = request->after();
    if (after == kLast || (after != 0 && request->history() != HistoryOf(after))) {
      return wire::ToGrpc({Code::kHistoryGone, "the version is of another history"});
    }
    Changes changes{.version = after, .history = HistoryOf(after + 1)};
    writer->Write(wire::ToWire(changes));
    changes.events = {{.key = "k", .version = ++changes.version}};
    writer->Write(wire::ToWire(changes));
    return {grpc::UNAVAILABLE, "restarting"};
  }
};

}  // namespace baton
