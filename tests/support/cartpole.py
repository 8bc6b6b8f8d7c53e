"""A local stand-in for the cart-pole model that Isaac Lab's task downloads."""

from pxr import Gf, Usd, UsdGeom, UsdPhysics


def write_cartpole(path):
    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    root = UsdGeom.Xform.Define(stage, "/cartpole").GetPrim()
    stage.SetDefaultPrim(root)
    UsdPhysics.ArticulationRootAPI.Apply(root)
    for name, size, center, color in (
        ("slider", (0.03, 8, 0.03), (0, 0, 0), (0.3, 0.3, 0.3)),
        ("cart", (0.2, 0.25, 0.2), (0, 0, 0), (0.05, 0.2, 0.9)),
        ("pole", (0.04, 0.06, 1), (0.13, 0, 0.5), (0.9, 0.1, 0.05)),
    ):
        body = UsdGeom.Xform.Define(stage, f"/cartpole/{name}").GetPrim()
        UsdPhysics.RigidBodyAPI.Apply(body)
        UsdPhysics.MassAPI.Apply(body).CreateMassAttr(1.0)
        box = UsdGeom.Cube.Define(stage, f"/cartpole/{name}/box")
        box.CreateSizeAttr(1.0)
        box.AddTranslateOp().Set(center)
        box.AddScaleOp().Set(Gf.Vec3f(size))
        box.CreateDisplayColorAttr([color])
        UsdPhysics.CollisionAPI.Apply(box.GetPrim())
    UsdPhysics.FixedJoint.Define(stage, "/cartpole/mount").CreateBody1Rel().AddTarget("/cartpole/slider")
    for kind, drive, parent, child, axis in (
        (UsdPhysics.PrismaticJoint, "linear", "slider", "cart", "Y"),
        (UsdPhysics.RevoluteJoint, "angular", "cart", "pole", "X"),
    ):
        joint = kind.Define(stage, f"/cartpole/{parent}_to_{child}")
        joint.CreateBody0Rel().AddTarget(f"/cartpole/{parent}")
        joint.CreateBody1Rel().AddTarget(f"/cartpole/{child}")
        joint.CreateAxisAttr(axis)
        UsdPhysics.DriveAPI.Apply(joint.GetPrim(), drive).CreateDampingAttr(0.01)
    stage.Save()
    return path
