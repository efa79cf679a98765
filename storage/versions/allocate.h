#pragma once

#include <new>
#include <string_view>

namespace baton {

// Room for a T that is followed by a copy of `bytes`, so that both are one allocation.
template <typename T>
void* AllocateWithTail(std::string_view bytes) {
  char* const memory = static_cast<char*>(::operator new(sizeof(T) + bytes.size()));
  bytes.copy(memory + sizeof(T), bytes.size());
  return memory;
}

}  // namespace baton
