# Set the image and the GitLab project here, create the Secret `okf-syncer`, and apply this folder
# with `kubectl apply -k`. docs/guides/deploy.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: okf-sync
resources:
  - disruption-budget.yaml
  - services.yaml
  - statefulset.yaml
images:
  - name: okf-syncer
    newName: registry.example.com/okf-syncer
    newTag: 0.1.0
# The generated name changes with the values, so a changed setting rolls the pods. The Secret is
# not generated for the same reason: a changed token should restart nothing.
configMapGenerator:
  - name: okf-syncer
    literals:
      - GITLAB_URL=https://gitlab.example.com
      - GITLAB_PROJECT=team/knowledge
