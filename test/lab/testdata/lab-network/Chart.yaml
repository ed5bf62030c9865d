apiVersion: v2
name: lab-network
description: A bridge for the pods of one machine, in place of flannel.
version: 1.0.0
