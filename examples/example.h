#pragma once

// What the examples share. They end at the first surprise, where a real program would report it.

#include <baton/client.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <utility>

inline void Expect(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "failed: " << promise << '\n';
  std::_Exit(EXIT_FAILURE);
}

template <typename T>
T Must(baton::Result<T> result) {
  Expect(result.ok(), result.status().ToString());
  return *std::move(result);
}

// The server's address is the first argument, if there is one.
inline baton::client::ClientOptions OptionsFrom(int argc, char** argv) {
  baton::client::ClientOptions options{.timeout = std::chrono::seconds(30)};
  if (argc > 1) options.address = argv[1];
  return options;
}
