#include "tensor/weight.h"

#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/synchronization/mutex.h"

namespace kiln {

class Weight::Forms {
 public:
  explicit Forms(Tensor dense)
      : type_(dense.type()), held_(std::make_shared<Form>(std::move(dense))) {
    known_[""] = held_;
  }

  const TensorType& type() const { return type_; }

  // A null layout is the dense one.
  absl::StatusOr<Tensor> Get(const std::shared_ptr<const PackedLayout>& layout) {
    const absl::MutexLock lock(mutex_);
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Form> form, Find(layout));
    if (layout != nullptr) held_ = form;
    return Tensor(form->tensor.type(), {form, form->tensor.data()});
  }

 private:
  struct Form {
    Tensor tensor;
    std::shared_ptr<const PackedLayout> layout;
  };

  absl::StatusOr<std::shared_ptr<Form>> Find(const std::shared_ptr<const PackedLayout>& layout) {
    std::weak_ptr<Form>& known = known_[layout ? layout->key() : ""];
    if (std::shared_ptr<Form> form = known.lock()) return form;

    const auto form = std::make_shared<Form>(Tensor(), layout);
    if (layout == nullptr) {
      ABSL_ASSIGN_OR_RETURN(form->tensor, Tensor::Allocate(type_));
      ABSL_RETURN_IF_ERROR(held_->layout->Unpack(held_->tensor.data(), form->tensor.data()));
    } else {
      ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Form> dense, Find(nullptr));
      ABSL_ASSIGN_OR_RETURN(form->tensor, Tensor::Allocate({DType::kUint8, {layout->bytes()}}));
      ABSL_RETURN_IF_ERROR(layout->Pack(dense->tensor.data(), form->tensor.data()));
    }
    known = form;
    return form;
  }

  const TensorType type_;
  absl::Mutex mutex_;
  std::shared_ptr<Form> held_;
  // By the layout's key.
  std::map<std::string, std::weak_ptr<Form>> known_;
};

Weight::Weight(Tensor value) : forms_(std::make_shared<Forms>(std::move(value))) {}

const TensorType& Weight::type() const { return forms_->type(); }

absl::StatusOr<Tensor> Weight::Dense() const { return forms_->Get(nullptr); }

absl::StatusOr<Tensor> Weight::Copy() const {
  ABSL_ASSIGN_OR_RETURN(const Tensor dense, Dense());
  return dense.Clone();
}

absl::StatusOr<Tensor> Weight::Packed(const std::shared_ptr<const PackedLayout>& layout) const {
  return forms_->Get(layout);
}

}  // namespace kiln
