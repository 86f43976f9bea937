#pragma once

#include <cstddef>

namespace sf {

inline constexpr unsigned most_cores_used = 32;

/// How many files the process may have open.
size_t descriptor_limit();

/// How many bytes of addresses the process may use. A cluster's job often has such a limit.
size_t address_limit();

/// `wanted`, or less under a limit on addresses: the room to reserve for a buffer that may never fill it.
size_t affordable_room(size_t wanted);

/// The cores that this process may run on.
unsigned usable_cores();

}  // namespace sf
