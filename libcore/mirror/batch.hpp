#pragma once

#include "store/snapshot.hpp"

// What the steps of a mirror's run share.
namespace sf {

/// The entry at each path, read under one lock.
inline std::vector<std::optional<Entry>> find_all(const Snapshot& snapshot,
                                                  const std::vector<std::string>& paths) {
  std::vector<std::optional<Entry>> entries;
  entries.reserve(paths.size());
  snapshot.read([&](Bundle& bundle) {
    for (const std::string& path : paths) entries.push_back(find_entry(bundle, path, snapshot.txn()));
  });
  return entries;
}

/// Reports an error that concerns only `path`, so that the batch goes on.
template <class Step>
void guarded(Observer& observer, const std::string& path, Step step) {
  try {
    step();
  } catch (const Error&) {
    observer.failed(path, std::current_exception());
  }
}

}  // namespace sf
