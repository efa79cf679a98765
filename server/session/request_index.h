#pragma once

#include <boost/intrusive/set.hpp>
#include <cstdint>

namespace baton::server {

// A request inherits this to be put in a RequestIndex, and leaves the index when it is destroyed.
using RequestIndexHook =
    boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

struct RequestIdOf {
  using type = std::uint64_t;
  type operator()(const auto& request) const { return request.pending.id; }
};

// Finds a stream's requests by the ids that their client gave them, without owning them. Clients
// mostly count their ids up, and then adding one at the end takes constant time.
template <typename T>
using RequestIndex = boost::intrusive::multiset<T, boost::intrusive::key_of_value<RequestIdOf>,
                                                boost::intrusive::constant_time_size<false>>;

}  // namespace baton::server
