# shellcheck shell=bash
# The storage class "standard". Each claim gets an ext4 file of the size that it asks for, so a small volume really fills.
# Volumes can't be expanded: resizing a mounted ext4 takes CAP_SYS_RESOURCE, which root may lack.

VOLUMES=/var/lib/volumes

create_storage_class() {
  kubectl create -f - <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: test/loop
END
}

# create_volume UID NAMESPACE NAME SIZE ACCESS_MODE
create_volume() {
  local dir=$VOLUMES/pvc-$1
  [[ ! -e $dir ]] || return 0
  mkdir "$dir" && truncate --size "$(numfmt --from=auto "${4/k/K}")" "$dir.img" &&
    mkfs.ext4 -q -m0 -E lazy_journal_init=1 "$dir.img" && mount -o loop,noinit_itable "$dir.img" "$dir" &&
    kubectl create -f - <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: pvc-$1, annotations: {pv.kubernetes.io/provisioned-by: test/loop}}
spec:
  storageClassName: standard
  capacity: {storage: $4}
  accessModes: [$5]
  persistentVolumeReclaimPolicy: Delete
  claimRef: {namespace: "$2", name: "$3", uid: $1}
  local: {path: $dir}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$NODE]}]}]}}
END
}

provision() {
  local uid namespace name size mode phase class
  local fields='{.metadata.uid} {.metadata.namespace} {.metadata.name} {.spec.resources.requests.storage}'
  fields+=' {.spec.accessModes[0]} {.status.phase} {.spec.storageClassName}{"\n"}'
  kubectl get pvc --all-namespaces --watch --output "jsonpath=$fields" |
    while read -r uid namespace name size mode phase class; do
      [[ $phase == Pending && $class == standard ]] || continue
      create_volume "$uid" "$namespace" "$name" "$size" "$mode"
    done
}

reclaim() {
  local name phase policy
  kubectl get pv --watch --output 'jsonpath={.metadata.name} {.status.phase} {.spec.persistentVolumeReclaimPolicy}{"\n"}' |
    while read -r name phase policy; do
      [[ $phase == Released && $policy == Delete && -f $VOLUMES/$name.img ]] || continue
      umount --lazy "$VOLUMES/$name"
      rmdir "$VOLUMES/$name"
      rm "$VOLUMES/$name.img"
      kubectl delete pv "$name" --wait=false
    done
}
