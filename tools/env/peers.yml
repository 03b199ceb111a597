# The Python peers that tests and benchmarks compare with. They are kept apart from the build
# environment, where their protobuf pins would make the solver take an older LibTorch.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - mpich=5.0.2=h* # for its mpirun
  - pip
  - pip:
      - pytest==9.2.0
      - pytest-xdist==3.9.0
      - sacrebleu==2.6.0
      - safetensors==0.8.0
      - sentencepiece==0.2.3
      - transformers==5.27.1
      - peft==0.22.0
      - trl==1.20.0
      - ctranslate2==4.9.4
      - datatrove==0.10.1
      - jsonschema==4.26.0
      - mlflow==3.18.2
      - prometheus-client==0.27.0
      - tensorboard==2.22.0
      - wandb==0.32.0
      - zstandard==0.26.0
      - tree-sitter==0.27.0
      - tree-sitter-cpp==0.23.4
      - tree-sitter-java==0.23.5
      - tree-sitter-python==0.25.0
