#pragma once

#include "format/layout.hpp"
#include "read/reader.hpp"

namespace sf {

inline DamageError changed_at_origin(std::string_view location) {
  return DamageError{"has changed at its origin, ", location, ", since it was imported"};
}

/// Reads the files that a view has imported from one store. Safe to use from several threads.
class OriginStore {
 public:
  /// `location` is the store's bundle or its data location.
  OriginStore(const std::string& location, const CacheOptions& cache);

  /// Fills `into`, or throws.
  void read(const Layout& layout, const Part& part, char* into);

 private:
  std::optional<Entry> known_copy(const Layout& layout, const Entry& file);
  std::vector<Entry> copies_of(const Layout& layout, const Entry& file);
  /// Returns the error, if there is one.
  std::exception_ptr try_read(const Entry& copy, const Part& wanted, char* into);

  Store store_;
  Reader reader_;
  SharedCache<std::string, Entry> checked_{1024};
};

}  // namespace sf
