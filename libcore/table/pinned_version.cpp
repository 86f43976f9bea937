#include "table/pinned_version.hpp"

#include "io/mapping.hpp"

namespace sf {

PinnedVersion::Opened::Opened(const StoreAddress& address) {
  if (!is_url(address.bundle) && address.data.empty() && !status_if_exists(address.bundle))
    throw IoError{"open", address.bundle, ENOENT};
  store = std::make_unique<Store>(address);
}

PinnedVersion::PinnedVersion(StoreAddress address, std::string_view name)
    : address_{anchored(std::move(address))} {
  opened_.get([&] {
    auto opened = std::make_unique<Opened>(address_);
    const Reader& reader = opened->reader.emplace(*opened->store, name);
    mark_ = {reader.txn(), reader.read([&](Bundle& bundle) { return digest_of(bundle, reader.txn()); })};
    purge_ = opened->store->read(last_purge).txn;
    return opened;
  });
}

const Reader& PinnedVersion::reader() {
  const auto open = [&] {
    auto opened = std::make_unique<Opened>(address_);
    if (!opened->store->read([&](Bundle& bundle) { return mark_.is_in(bundle); }))
      throw Error{address_.bundle, ": lacks transaction ", mark_.txn,
                  " as it was opened: it is another store now, or an older or a diverged copy"};
    if (opened->store->read(last_purge).txn > purge_)
      throw ExpiredError{address_.bundle, ": has been purged since it was opened; open it again"};
    opened->reader.emplace(Version{*opened->store, mark_.txn});
    return opened;
  };
  Mapping::keep_guarded();
  return *opened_.get(open).reader;
}

}  // namespace sf
