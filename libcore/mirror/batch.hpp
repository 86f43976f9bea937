#pragma once

#include "tree/version.hpp"

// What the steps of a mirror's run share.
namespace sf {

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
