#pragma once

// Plain TCP sockets on 127.0.0.1. An address is written "127.0.0.1:PORT".
//
// Threads: any.

#include <string>

namespace baton {

int NewSocket();  // The caller closes it.

// On failure these leave the cause in errno.
[[nodiscard]] bool Bind(int socket, const std::string& address);
[[nodiscard]] bool Connect(int socket, const std::string& address);

// Gives the address that the kernel chose.
std::string BindToFreePort(int socket);

}  // namespace baton
