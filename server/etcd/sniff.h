#pragma once

#include <cstdint>
#include <string_view>

namespace baton::server::etcd {

enum class Protocol : std::uint8_t { kUndecided, kGrpc, kHttp };

// Tells from a connection's first bytes what it will speak. Without TLS, gRPC starts with HTTP/2's
// preface. With it, gRPC's clients offer only HTTP/2, while all others offer HTTP/1.1 too, or
// nothing.
//
// Threads: any.
Protocol Sniff(std::string_view first_bytes);

}  // namespace baton::server::etcd
