#include "store/store.hpp"

#include <fcntl.h>

#include <bit>

#include "base/entry_path.hpp"
#include "io/file.hpp"
#include "store/bundle_file.hpp"
#include "store/other_bundles.hpp"
#include "store/own_files.hpp"

namespace sf {

std::unique_ptr<Store> Store::preview(const StoreAddress& address) {
  const bool is_remote = is_url(address.bundle);
  if (!is_remote && (is_location(address.bundle) || bundle_exists(bundle_path(with_bundle(address)))))
    return std::make_unique<Store>(address);
  const std::shared_ptr<Storage> storage =
      storage_for(address, is_remote ? address.bundle : default_data_location(bundle_path(address)));
  if (is_remote && read_store_info(*storage)) return std::make_unique<Store>(address);
  return std::unique_ptr<Store>{new Store{storage, read_store_info(*storage)}};
}

Store::Store(const StoreAddress& address, IfAbsent if_absent)
    : address_{with_bundle(address, if_absent == IfAbsent::create)}, path_{bundle_path(address_)} {
  bundle_options_.file.disk = address.disk;
  bundle_options_.file.patience = address.patience;
  if (address_.found_store) bundle_options_.shown_name = address_.data;
  if (!bundle_exists(path_)) unused_look_ = make_bundle(address_.found_store ? IfAbsent::fetch : if_absent);
  address_.found_store && !paired_ ? open_cached_bundle() : open_bundle();
}

void Store::open_bundle() {
  pool_.clear();
  bundle_options_.history = std::make_shared<KnownHistory>();
  const BundleState& state = pool_.emplace_back(Bundle::open(path_, bundle_options_))->state();
  id_ = state.store;
  const RecordedLocation own = find_recorded_location(path_, state.data_location, id_);
  storage_ = storage_for(address_, own.location);
  if (address_.data.empty()) rival_location_ = own.rival;
}

// What a location shows must not depend on what this machine has seen there before.
void Store::open_cached_bundle() {
  paired_ = true;
  try {
    open_bundle();
    return update_cached_bundle();
  } catch (const LogIsOlder&) {
    // This bundle may be all that can mend the log.
    if (address_.accepts_damaged_log && has_later_aggregates(log(), *borrow())) return;
    refuse_lost_end(*borrow(), data_location());
    pool_.clear();
  } catch (const DamageError&) {
    // The fault may be the bundle's. If it is the log's, it comes again below.
    pool_.clear();
  } catch (const LogHasDiverged&) {
    pool_.clear();
  }
  Observer nobody;
  try {
    rebuild_bundle(address_, address_.patience.observer != nullptr ? *address_.patience.observer : nobody);
  } catch (const DamageError&) {
    if (!address_.accepts_damaged_log) throw;
  }
  open_bundle();
}

void Store::refuse_lost_end(Bundle& witness, const std::string& operand) {
  if (has_later_aggregates(log(), witness))
    throw DamageError{data_location(),
                      ": has lost the end of its log, which went to transaction ",
                      witness.fresh_state().head,
                      "; sfcheck ",
                      operand,
                      " --repair mends that, and --rebuild gives those transactions up"};
}

void Store::update_cached_bundle() {
  constexpr double reader_patience = 0.05;
  try {
    LogEnd end = catch_up(*borrow(), reader_patience);
    if (is_remote()) unused_look_ = std::move(end);
  } catch (const BusyError&) {
    follow_privately();
  } catch (const DatabaseError&) {
    follow_privately();
  }
}

Store::Store(std::shared_ptr<Storage> storage, std::optional<StoreInfo> info)
    : storage_{std::move(storage)},
      id_{info.value_or(StoreInfo{}).id},
      paired_{true},
      private_{Bundle::create("", id_, "")},
      only_private_{true} {
  if (info) log().catch_up(*private_);
}

std::optional<LogEnd> Store::make_bundle(IfAbsent if_absent) {
  const std::shared_ptr<Storage> storage = storage_for(address_, default_data_location(path_));
  if (if_absent == IfAbsent::fail) {
    const bool has_data = !address_.data.empty() || status_if_exists(storage->location());
    throw Error{
        path_, ": no such bundle",
        has_data ? "; sfcheck --rebuild makes it from the data location, which can also be given in its place"
                 : ""};
  }
  if (!status_if_exists(directory_of(path_))) throw IoError{"create", path_, ENOENT};
  if (if_absent == IfAbsent::create && !read_store_info(*storage))
    start_store(*storage, address_.patience, encode_store_info(random_digest()));
  const StoreInfo info = address_.found_store ? *address_.found_store : required_store_info(*storage);
  NewBundle made = start_bundle(address_, path_, *storage, info);
  LogEnd end = Log{*storage, info.id}.catch_up(made.bundle());
  paired_ = made.install();
  return paired_ && storage->is_remote() ? std::optional{std::move(end)} : std::nullopt;
}

void Store::leave_connections_open() {
  static auto& left = *new std::vector<std::unique_ptr<Bundle>>;
  const std::lock_guard lock{pool_mutex_};
  std::ranges::move(std::exchange(pool_, {}), std::back_inserter(left));
}

Store::Lease::~Lease() {
  if (!pooled_) return;
  const std::lock_guard lock{store_.pool_mutex_};
  store_.pool_.push_back(std::move(pooled_));
}

Store::Lease Store::borrow() {
  if (only_private_) return Lease{*this};
  {
    const std::lock_guard lock{pool_mutex_};
    if (!pool_.empty()) {
      Lease lease{*this, std::move(pool_.back())};
      pool_.pop_back();
      return lease;
    }
  }
  return {*this, Bundle::open(path_, bundle_options_)};
}

Store::Lease Store::newest() {
  check_pairing();
  Lease copy{*this};
  if (!only_private_) {
    storage_->forget();
    Lease shared = borrow();
    const TxnId head = shared->fresh_state().head;
    // The view holds on to the file as it was, which would cost the next writer a copy.
    if (private_ && private_->state().head <= head) private_.reset();
    if (!private_ && despite_folding(*storage_, [&] { return log().after(head).bodies.empty(); }))
      return shared;
    if (!private_) private_ = Bundle::open_privately(path_, bundle_options_);
  }
  log().catch_up(*private_);
  return copy;
}

std::unique_ptr<Bundle> Store::private_bundle() {
  std::unique_ptr<Bundle> bundle =
      path_.empty() ? Bundle::create("", id_, "") : Bundle::open_privately(path_, bundle_options_);
  if (id_ == StoreId{}) return bundle;
  if (!std::exchange(unused_look_, std::nullopt)) catch_up(*bundle);
  return bundle;
}

LogEnd Store::catch_up(Bundle& bundle, std::optional<double> wait_seconds) {
  // The log's files name their store too, which saves a request.
  if (!is_remote() || !bundle.fresh_state().head) check_pairing();
  try {
    LogEnd end = log().catch_up(bundle, end_of_time, wait_seconds);
    paired_ = true;
    return end;
  } catch (const DamageError&) {
    check_pairing();
    throw;
  }
}

LogEnd Store::catch_up_to_write(Bundle& bundle) {
  std::optional<LogEnd> look = std::exchange(unused_look_, std::nullopt);
  return look ? std::move(*look) : catch_up(bundle);
}

void Store::pull_after_opening() {
  if (!std::exchange(unused_look_, std::nullopt)) pull();
}

void Store::pull() {
  const Lease bundle = borrow();
  catch_up(*bundle);
  // Other SQLites need write access, or cannot read at all, until a dead writer's journal is played back.
  if (!only_private_ && status_if_exists(journal_path(path_)) && bundle->can_write())
    Bundle::Writing{*bundle};
}

void Store::pull_unless_gone() {
  try {
    pull();
  } catch (const BundleIsGone&) {
    return;
  }
}

void Store::follow() {
  if (!borrow()->can_write()) return follow_privately();
  try {
    catch_up(*borrow(), 0);
  } catch (const BusyError&) {
    return;
  } catch (const BundleIsGone&) {
    // It may be about to be rebuilt.
    return;
  }
}

void Store::follow_privately() {
  if (path_.empty()) return;
  const Lease current = newest();
  only_private_ = private_ != nullptr;
}

bool Store::uses_default_location() const {
  return storage_->location() == default_data_location(path_);
}

RecordedLocation Store::own_location() {
  return find_recorded_location(path_, borrow()->fresh_state().data_location, id_);
}

bool Store::uses_own_location() {
  return (address_.data.empty() && !address_.storage) ||
         location_to_record(path_, storage_->location()) ==
             location_to_record(path_, own_location().location);
}

bool Store::adopt_location() {
  if (address_.data.empty() || address_.found_store) return false;
  const RecordedLocation own = own_location();
  const bool is_gone = !is_url(own.location) && !open_storage(own.location)->find(store_info_name);
  if (!is_gone && own.rival.empty()) return false;
  const Lease bundle = borrow();
  Bundle::Writing scope{*bundle};
  bundle->state().data_location = location_to_record(path_, storage_->location());
  scope.commit();
  return true;
}

void Store::keep_reserve() {
  // Freeing space changes pages of the bundle, and each goes to the journal first. Removed rows grow, and a
  // rewritten aggregate needs room beside the old one.
  const uint64_t bundle_size = read([](Bundle& bundle) { return bundle.size_in_bytes(); });
  const uint64_t for_metadata = 3 * std::bit_ceil(bundle_size) + 4 * MiB;
  storage_->keep_reserve(
      {std::clamp<uint64_t>(std::bit_ceil(bundle_size / 32), 512 * KiB, 16 * MiB), for_metadata + 64 * MiB});
  const auto data = is_remote() ? std::nullopt : status_if_exists(storage_->location());
  if (const auto bundle = status_if_exists(path_); bundle && (!data || data->st_dev != bundle->st_dev))
    Reserve{disk(), bundle_reserve_location(path_)}.keep({0, for_metadata}, access());
}

bool Store::release_reserve() {
  const bool released = storage_->release_reserve();
  return Reserve{disk(), bundle_reserve_location(path_)}.release() || released;
}

bool Store::owns(const std::string& path) const {
  const std::string resolved = resolved_path(path);
  const std::optional<File> directory = File::open_if_exists(directory_of(resolved), O_PATH);
  const OwnFiles own{*this};
  return directory ? own.covers(*KnownDirectory::of(*directory), name_of(resolved))
                   : own.covers_path(resolved);
}

void Store::check_pairing() {
  if (paired_) return;
  if (required_store_info(*storage_).id != id_)
    throw Error{storage_->location(), ": holds another store than ", address_.found_store ? "it did" : path_};
  paired_ = true;
}

Claims Store::start_writing() {
  // A writer may wait for the bundle, which opening it did not.
  if (address_.found_store) only_private_ = false;
  if (!paired_ && is_remote()) unused_look_ = catch_up(*borrow());
  check_pairing();
  refuse_doubt(path_, {storage_->location(), rival_location_});
  // A writer would take the aggregates of lost transactions for a dead writer's, and delete them.
  if (const auto beside =
          address_.found_store && !address_.accepts_damaged_log ? bundle_beside(*this) : std::nullopt)
    refuse_lost_end(*Bundle::open(*beside), *beside);
  return storage_->start_writing();
}

}  // namespace sf
