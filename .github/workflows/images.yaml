# Builds both images and starts each. On main, once infra/tofu's variables are set, it pushes them.
name: images

on:
  push:
    branches: [main]
    paths: &sources
      - .dockerignore
      - .github/workflows/images.yaml
      - components/**
      - infra/Containerfile
      - infra/build-images
      - pipelines/**
      - pyproject.toml
      - requirements.lock
      - src/**
  pull_request:
    paths: *sources
  workflow_dispatch:

permissions: {}

concurrency:
  group: images-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  image:
    strategy:
      fail-fast: false
      matrix:
        device: [cpu, cuda]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      id-token: write # The role refuses any run that is not on main.
    env:
      DEVICES: ${{ matrix.device }}
      REGISTRY: ${{ vars.FMIXBERT_REGISTRY }}
      PUBLISH: ${{ github.ref == 'refs/heads/main' && vars.FMIXBERT_IMAGES_ROLE != '' }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Make room for CUDA
        if: matrix.device == 'cuda'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Build
        shell: bash
        run: |
          image=$(infra/build-images)
          echo "IMAGE=$image" >> "$GITHUB_ENV"
      - name: Start it as a stranger, without a network
        run: >-
          docker run --rm --user 54321 --network none --read-only --tmpfs /tmp "$IMAGE"
          sh -ec 'python3 -c "import ctranslate2, torch"; fmixbert compile --output pipeline.yaml'
      - if: env.PUBLISH == 'true'
        uses: aws-actions/configure-aws-credentials@8df5847569e6427dd6c4fb1cf565c83acfa8afa7 # v6.0.0
        with:
          role-to-assume: ${{ vars.FMIXBERT_IMAGES_ROLE }}
          aws-region: ${{ vars.FMIXBERT_REGION }}
      - name: Push
        if: env.PUBLISH == 'true'
        shell: bash
        run: |
          aws ecr get-login-password | docker login --username AWS --password-stdin "$REGISTRY"
          # A tag cannot be replaced, so a second run on one commit leaves the first one's image.
          docker manifest inspect "$IMAGE" &>/dev/null || docker push "$IMAGE"
          echo "$IMAGE" >> "$GITHUB_STEP_SUMMARY"
