#pragma once

inline constexpr const char* kGreeting = "hello from outside";
