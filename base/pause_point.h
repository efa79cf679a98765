#pragma once

// BATON_PAUSE("name") marks a place where a test may hold a thread, to force one interleaving of
// the real code. It compiles to nothing outside the sanitizer builds.

#ifdef BATON_PAUSE_POINTS

#include <functional>
#include <string_view>

namespace baton {

// Called at every pause point that this thread passes, if set.
inline thread_local std::function<void(std::string_view name)> at_pause_point;

}  // namespace baton

#define BATON_PAUSE(name) (::baton::at_pause_point ? ::baton::at_pause_point(name) : void())

#else

#define BATON_PAUSE(name) void()

#endif
