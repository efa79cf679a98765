#pragma once

// Amounts rounded for people.

#include <chrono>
#include <cstdint>
#include <string>

namespace baton::shell {

using Elapsed = std::chrono::duration<double, std::milli>;

// "0.25ms", "1.5s", "12m 5s", "3h 20m" or "41d 7h".
std::string ReadableTime(Elapsed time);

// "512B", "16KiB" or "1.5GiB".
std::string ReadableSize(std::uint64_t bytes);

// "0.5", "12" or "1,234,567".
std::string ReadableNumber(double number);

}  // namespace baton::shell
