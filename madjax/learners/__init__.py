"""The models that learn answers from features. `contract` says what each provides."""
