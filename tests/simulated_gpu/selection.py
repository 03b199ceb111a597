"""The tests that run on the simulated GPU, as pytest names them, from tests/.

A name that matches nothing fails the run.
"""

# For `tools/test --simulated-gpu`.
ALL = [
    "plugins/models",
    "plugins/optimizers",
    "plugin_api/test_examples.py",
    "plugin_api/test_dpo.py",
    "host/test_precision.py",
    "host/test_generate.py",
    "host/test_engine.py",
    "host/test_updates.py",
    "host/test_resume.py",
    "host/test_formats.py",
    "host/test_frozen_weights.py",
    "host/test_health.py",
    "host/test_warm_start.py",
    "host/test_fine_tuning.py",
    "parallel/test_same_result.py",
    "parallel/test_tensor.py",
    "parallel/test_context.py",
    "parallel/test_checkpoints.py",
    "huggingface/test_architectures.py",
    "huggingface/test_chat.py",
    "huggingface/test_classifiers.py",
    "huggingface/test_families.py",
    "huggingface/test_generation.py",
    "huggingface/test_heads.py",
    "huggingface/test_peft.py",
    "huggingface/test_post_training.py",
    "huggingface/test_sft.py",
    "huggingface/test_stored_forms.py",
    "plugins/tasks",
]

# For a plain `tools/test`, and so for CI. It should take about two minutes on two cores.
SAMPLE = [
    "plugins/models/test_parity.py",
    "plugins/models/test_precision.py",
    "plugins/models/test_behaviour.py::test_noise_depends_on_neither_micro_batches_nor_threads",
    "plugins/models/test_adapters.py::test_logits_and_gradients_are_those_of_the_merged_weights[llama]",
    "plugins/optimizers",
    "plugin_api/test_examples.py::test_plugins_in_c_run_on_many_ranks_as_they_are",
    "host/test_precision.py::test_recorded_passes_train_on_each_step_s_own_tokens",
    "host/test_precision.py::test_the_loss_scale_falls_until_nothing_overflows_and_resumes",
    "host/test_generate.py::test_samples_depend_on_the_seed_and_narrow_down_to_greedy",
    "host/test_engine.py::test_a_result_depends_on_neither_its_neighbours_nor_the_cache[beam]",
    "parallel/test_same_result.py::test_every_task_runs[data2-zero2]",
    "parallel/test_same_result.py::test_sgd_gives_the_result_of_one_process[pipeline2]",
    "parallel/test_same_result.py::test_zero_goes_with_tensor_parallelism_and_recomputation",
    "huggingface/test_families.py::test_adapters_alone_are_trained_and_export_merges_them",
    "huggingface/test_architectures.py::test_logits_gradients_text_and_export[gemma2]",
    "huggingface/test_architectures.py::test_logits_gradients_text_and_export[t5]",
    "plugins/tasks/test_mixing.py::test_a_run_that_mixes_every_task_resumes_bit_equal",
]
